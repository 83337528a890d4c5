// What fails the gate, as the options of `leakline check` set it.
#pragma once

#include "report/analyze/gate/budget.h"

namespace leakline {

struct Policy {
  std::vector<Budget> budgets;
  std::set<Reason> reasons = {Reason::growing, Reason::lost, Reason::left_behind, Reason::cycle};
  std::set<Cause> causes;
  std::optional<double> horizon;  // in seconds

  // These read the options' values, and throw UsageError.
  void fail_only_on(const std::vector<std::string>& names);
  void set_horizon(const std::string& text);  // 24h
};

}  // namespace leakline
