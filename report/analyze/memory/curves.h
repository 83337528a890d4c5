// How much of each kind the job held over time, and at most.
#pragma once

#include "report/analyze/job/job.h"

namespace leakline {

// Fills in the report's `curves` and `most`, and its processes' `resident` and `peak_bytes`.
void draw_curves(const Job& job, Report& report);

// Fills in its `shares`: one for each rank, and for each of the processes that matter most.
void draw_shares(const Job& job, Report& report);

}  // namespace leakline
