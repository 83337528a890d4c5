// The job's memory at its start, its peak and its end, and where the rise went.
#pragma once

#include "report/analyze/job/job.h"

namespace leakline {

// Its sites are SiteIds.
Memory account_for_memory(const Job& job);

}  // namespace leakline
