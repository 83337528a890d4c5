// Matches the processes' records of shared memory, so that each segment counts once, at the site
// that made it. One that was made outside the job goes to the first site that acquired it.
#pragma once

#include "report/analyze/job/job.h"

namespace leakline {

std::vector<HeldSegment> match_segments(const Job& job, const std::vector<ProcessState>& moment);

// As shm_open spells it.
std::string segment_name(std::string_view path);

}  // namespace leakline
