// What ended a job that was killed or ran into a limit, and what held the most just then.
#pragma once

#include "report/analyze/job/job.h"

namespace leakline {

// Its sites are SiteIds.
std::optional<PostMortem> examine_the_end(const Job& job);

// Whether the process failed soon after the kernel had refused it something.
bool ended_by_refusal(const Job& job, int process);

// A process that found its card full and went on, unless the job's `end` says as much.
std::optional<PostMortem> find_full_gpu(const Job& job, const std::optional<PostMortem>& end);

}  // namespace leakline
