// The wording for a job's memory, its end, and growth that is no finding. Every string returned is
// printable.
#pragma once

#include "report/model/report.h"

namespace leakline {

// "1 leak in 3 processes over 4m12s".
std::string headline(const Report& report);

// "202 MiB after start-up, 615 MiB at the peak, 610 MiB at the end", or nothing.
std::string describe_memory(const Report& report);
// "up 408 MiB: 400 MiB at train.py:7, 8 MiB elsewhere", or nothing for a small rise.
std::string describe_rise(const Report& report);

// "the pool of libarrow.so.2700".
std::string describe_pool(const std::string& binary);

// Explanations that have one cause and one line, as those of sibling workers do.
struct MergedExplanation {
  Explanation sum;
  std::vector<int> processes;
};
std::vector<MergedExplanation> merge_explanations(const Report& report);

// "380 MiB read in from mapped files".
std::string describe_explanation(const Explanation& explanation);
std::string_view advice_for(Cause cause);

}  // namespace leakline
