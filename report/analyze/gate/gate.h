// The decision of `leakline check`.
#pragma once

#include "report/analyze/gate/baseline.h"
#include "report/analyze/gate/budget.h"

namespace leakline {

// What fails the gate.
struct Policy {
  std::vector<Budget> budgets;
  std::set<Reason> reasons = {Reason::growing, Reason::lost, Reason::left_behind, Reason::cycle};
  std::set<Cause> causes;
  std::optional<double> horizon;  // in seconds

  // These read the options' values, and throw UsageError.
  void fail_only_on(const std::vector<std::string>& names);
  void set_horizon(const std::string& text);  // 24h
};

// A server has no other end than SIGTERM or SIGINT. Shells and the JVM turn those into a status.
bool is_orderly_end(std::optional<int> exit_status, std::optional<int> signal);

Verdict judge(const Job& job, const Report& report, const Policy& policy, const Baseline& baseline);

}  // namespace leakline
