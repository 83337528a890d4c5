#pragma once

#include "report/analyze/job.h"

namespace leakline {

// What each process held in that snapshot, or at its end or now if `snapshot` is null.
std::vector<Holding> holdings_at(const Family& family, std::optional<Snapshot> Image::*snapshot);

}  // namespace leakline
