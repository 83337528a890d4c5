// Resident memory: its curves, and the growth in it that no leak accounts for.
#pragma once

#include "report/analyze/job/job.h"

namespace leakline {

// Largest first.
std::vector<Explanation> explain_resident_growth(const Job& job);

// Fills in the curves of the report and of its processes.
void draw_curves(const Job& job, Report& report);

}  // namespace leakline
