// The job's memory over time, by the lines that grew.
#pragma once

#include "report/analyze/job/job.h"

namespace leakline {

// Needs the report's findings, explanations and memory, whose sites are still SiteIds.
void draw_bands(const Job& job, Report& report);

}  // namespace leakline
