// Merges evidence into findings: one per cause, worst first.
#pragma once

#include "report/analyze/verdicts/evidence.h"

namespace leakline {

// The findings' sites are SiteIds. Adds to job.suppressed what the rules kept from being found.
std::vector<Finding> find_leaks(Job& job, Thresholds thresholds);

}  // namespace leakline
