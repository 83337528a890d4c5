// When each of the user's call paths was running, as far as its acquisitions show.
#pragma once

#include "report/analyze/job/job.h"
#include "report/analyze/timeline/recording.h"

namespace leakline {

// They include the work of the process's parent and children, since a loader and its trainer are
// often different processes.
std::vector<Activity> activities_of(const Job& job, int process, const std::vector<Tick>& edges);

// The process's clocks for counting steps: those counts of runs that the most stacks agree on.
std::vector<Clock> clocks_of(const Job& job, int process);

// See Life::effort. It stays level after the last pulse.
Levels effort_of(const Ledger& ledger, const std::vector<Tick>& edges);

}  // namespace leakline
