// One step that took far more memory than the others.
#pragma once

#include "report/analyze/job/job.h"

namespace leakline {

// Its site is a SiteId.
std::optional<Explanation> find_spike(const Job& job, int process);

}  // namespace leakline
