// Decides when to warn of a running job's finding, when to warn again, and when to take a warning
// back. A cache that is filling is a finding too for a while, so growth has to last first.
#pragma once

#include <list>
#include <set>

#include "report/model/report.h"

namespace leakline {

class Warnings {
 public:
  struct Due {
    size_t finding;
    bool is_new;
  };
  struct News {
    std::vector<Due> due;
    std::vector<Withdrawal> withdrawn;
  };

  // Takes each report of the job in turn.
  News update(const Report& report);
  // For the report of the job's end: every warning that is not one of its findings.
  std::vector<Withdrawal> settle(const Report& report);
  // The findings of the last report that have been warned of, now or before.
  [[nodiscard]] const std::vector<size_t>& sure() const { return sure_; }
  // In the job's seconds, when there may next be news.
  [[nodiscard]] std::optional<double> next_decision() const { return next_decision_; }

 private:
  struct Case {
    std::set<std::string> names;  // of its lines and its keeper, since the leading line may change
    double since = 0;             // when it became a finding
    double last_seen = 0;
    bool is_open = true;   // the last report had it
    bool is_sure = false;  // it has been warned of, and not withdrawn
    int withdrawals = 0;
    std::optional<Withdrawal> warning;
    std::optional<double> warned_seconds_left;
  };

  Case& case_of(const Report& report, const Finding& finding, const std::set<const Case*>& taken);
  void follow(const Report& report, size_t index, Case& its, News& news);
  void decide_by(double seconds);

  std::list<Case> cases_;
  std::vector<size_t> sure_;
  std::optional<double> next_decision_;
};

}  // namespace leakline
