// Tells the tools that a job runs, such as a compiler, from the processes that do its work. What a
// tool holds ends with it, and the user cannot change its code.
#pragma once

#include "report/analyze/job/job.h"

namespace leakline {

// Sets Process::is_tool. A process that is to be judged and has no stacks makes the trace
// incomplete.
void mark_tools(Job& job, std::string_view ownership_rules);

// Whether it is a forked child, or was started by multiprocessing or joblib.
bool is_worker(const Job& job, const Process& process);

}  // namespace leakline
