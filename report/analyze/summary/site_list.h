// Chooses the sites that a report lists, and describes them.
#pragma once

#include "report/analyze/summary/analysis.h"

namespace leakline {

// It also renumbers the sites that the report names already, and copies the frames into it.
void list_sites(Job& job, const Leaks& leaks, Thresholds thresholds, size_t top, Detail detail,
                Report& report);

}  // namespace leakline
