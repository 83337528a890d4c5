// The decision of `leakline check`.
#pragma once

#include "report/analyze/gate/baseline.h"
#include "report/analyze/job/job.h"
#include "report/model/verdict.h"

namespace leakline {

// The most of something that a job may hold.
struct Budget {
  enum class When : uint8_t { at_the_end, ever };

  When when;
  std::optional<Kind> kind;  // unset for the job's memory
  bool in_bytes;
  int64_t most;
};

// What fails the gate.
struct Policy {
  std::vector<Budget> budgets;
  std::set<Reason> reasons = {Reason::growing, Reason::lost, Reason::left_behind, Reason::cycle};
  std::set<Cause> causes;
  std::optional<double> horizon;  // in seconds

  // These read the options' values, and throw UsageError.
  void add_budget(Budget::When when, const std::string& text);  // fd=100 or heap=2G
  void fail_only_on(const std::vector<std::string>& names);
  void set_horizon(const std::string& text);  // 24h
};

Verdict judge(const Job& job, const Report& report, const Policy& policy, const Baseline& baseline);

}  // namespace leakline
