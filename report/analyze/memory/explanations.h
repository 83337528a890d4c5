// Explains the growth that is no finding, so that a report accounts for any rise in memory.
#pragma once

#include "report/analyze/findings/findings.h"

namespace leakline {

// Largest first, but for a spike at which the job died. Their sites are SiteIds.
std::vector<Explanation> explain_growth(const Job& job, const Leaks& leaks, const Report& report,
                                        Thresholds thresholds);

}  // namespace leakline
