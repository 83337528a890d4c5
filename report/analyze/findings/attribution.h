// Finds the user's line for growth that was judged without one: on a library's thread, in Python's
// arenas, or in a library's own mappings.
#pragma once

#include "report/analyze/findings/evidence.h"

namespace leakline {

// If several lines fill Python's arenas, the result has one piece of evidence for each line.
std::vector<Evidence> attribute(const Job& job, Evidence evidence);

}  // namespace leakline
