// GPU and pinned memory that went to a library's pool, and not to the line that asked for it.
#pragma once

#include "report/analyze/findings/evidence.h"

namespace leakline {

void mark_gpu_pools(const Job& job, std::vector<Evidence>& all);

// A warning for each pool in use inside which a leak would show no growth at all.
std::set<std::string> warnings_of_gpu_pools(const Job& job);

}  // namespace leakline
