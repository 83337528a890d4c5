// What a job's use of Ray means for its processes.
#pragma once

#include "report/analyze/job/complaints.h"
#include "report/analyze/job/process_tree.h"

namespace leakline {

// Names each worker after what it ran, and complains of a driver whose workers are in no trace.
void add_ray(const Trace& trace, const Selection& selection, const Suppressions& suppressions,
             ProcessTree& tree, Complaints& problems);

}  // namespace leakline
