#pragma once

#include "report/analyze/job/job.h"

namespace leakline {

// What each process held in that snapshot, or at its end or now if `snapshot` is null.
std::vector<ProcessState> states_at(const ProcessTree& tree,
                                    std::optional<Snapshot> Image::*snapshot);

}  // namespace leakline
