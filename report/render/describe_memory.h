// The wording for a job's memory, its end, and growth that is no finding. Every string returned is
// printable.
#pragma once

#include "report/model/report.h"

namespace leakline {

// "1 leak in 3 processes over 4m12s".
std::string headline(const Report& report);

// "the job ran out of descriptors".
std::string describe_end(const Report& report, const PostMortem& end);
// "GPU 0: 3.1 GiB in use, 4.0 GiB reserved by PyTorch, 79 GiB on the card".
std::string describe_gpu(const Report& report, const Gpu& gpu);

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
// For growth that is undecided.
std::string how_to_accept(const Report& report, const Explanation& explanation);
std::string advice_for(const Explanation& explanation);

}  // namespace leakline
