// The job's memory at its start, its peak and its end, and where the rise went.
#pragma once

#include "report/analyze/findings/findings.h"

namespace leakline {

// Its sites are SiteIds.
Memory account_for_memory(const Job& job, const Leaks& leaks);

}  // namespace leakline
