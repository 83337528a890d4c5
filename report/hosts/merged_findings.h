// Joins the findings that several hosts have of one leak.
#pragma once

#include <set>

#include "report/hosts/catalogue.h"

namespace leakline {

class MergedFindings {
 public:
  static constexpr size_t kMost = 256;

  MergedFindings(std::vector<Finding>& findings, Catalogue& catalogue)
      : findings_(findings), catalogue_(catalogue) {}

  // `more` are of `part`, which the catalogue has open.
  void add(const Report& part, const std::vector<Finding>& more);
  // `ranks` are all of the job's.
  void finish(const std::set<int>& ranks);

  [[nodiscard]] bool has_dropped_findings() const { return has_dropped_findings_; }
  [[nodiscard]] bool has_dropped_leftovers() const { return has_dropped_leftovers_; }

 private:
  void start(const Finding& finding);
  void add_details(Finding& sum, const Finding& finding);
  void add_contribution(Finding& sum, Contribution part, bool has_room);

  std::vector<Finding>& findings_;
  Catalogue& catalogue_;
  std::map<std::string, size_t> by_name_;
  bool has_dropped_findings_ = false;
  bool has_dropped_leftovers_ = false;
};

}  // namespace leakline
