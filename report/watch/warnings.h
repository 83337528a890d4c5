// Decides when a running job's finding is sure enough to warn of, and when to warn again. A cache
// that is filling is a finding too for a while, so a finding has to keep its pace first.
#pragma once

#include <set>

#include "report/model/report.h"

namespace leakline {

class Warnings {
 public:
  struct Due {
    size_t finding;
    bool is_new;
  };

  // Takes each report of the job in turn.
  std::vector<Due> update(const Report& report);
  // The findings of the last report that have been warned of, now or before.
  [[nodiscard]] const std::vector<size_t>& sure() const { return sure_; }
  // In the job's seconds, when the next warning may be due.
  [[nodiscard]] std::optional<double> next_decision() const { return next_decision_; }

 private:
  struct Case {
    std::set<std::string> names;  // of its lines and its keeper, since the leading line may change
    Point since;                  // when its trial began, and its curve's value then
    double pace = 0;              // of its curve then
    double last_seen = 0;
    bool is_sure = false;
    std::optional<double> warned_seconds_left;
  };

  Case& case_of(const Report& report, const Finding& finding);
  bool has_stood_trial(const Report& report, const Finding& finding, Case& trial);

  std::vector<Case> cases_;
  std::vector<size_t> sure_;
  std::optional<double> next_decision_;
};

}  // namespace leakline
