#pragma once

#include "report/analyze/job/job.h"

namespace leakline {

// What each process held in that snapshot, or at its end or now if `snapshot` is null.
std::vector<ProcessState> states_at(const ProcessTree& tree,
                                    std::optional<Snapshot> Image::*snapshot);

Amount floor_at(const std::vector<FloorChange>& steps, Tick tick);

// Between snapshots there are no records of single resources. The amounts are those that the
// process saved at its peak, if it was as large then, and otherwise its floors.
ProcessState state_at_tick(const ProcessTree& tree, const JobMemory& memory, int process,
                           Tick tick);
std::vector<ProcessState> states_at_peak(const ProcessTree& tree, const JobMemory& memory);

// Whether the process ran until the job ended, as a rank does and a worker of one epoch does not.
bool lasted_to_the_end(const Process& process, double job_seconds);

// For a change between two moments. A process that has ended holds nothing, but the end of a job is
// what its last processes held as they ended.
void forget_the_dead(const ProcessTree& tree, std::vector<ProcessState>& before,
                     std::vector<ProcessState>& now, double seconds);

}  // namespace leakline
