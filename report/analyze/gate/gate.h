// The decision of `leakline check`.
#pragma once

#include "report/analyze/gate/baseline.h"
#include "report/analyze/job/job.h"
#include "report/model/verdict.h"

namespace leakline {

// The most of one kind that may be outstanding at the job's end.
struct Budget {
  Kind kind;
  bool in_bytes;
  int64_t most;
};

// Reads fd=100 or heap=2G. Throws UsageError.
Budget parse_budget(const std::string& text);

Verdict judge(const Job& job, const Report& report, const std::vector<Budget>& budgets,
              const Baseline& baseline);

}  // namespace leakline
