// Finds the user's line for growth that was judged without one: on a library's thread, in Python's
// arenas, or in a library's own mappings.
#pragma once

#include "report/analyze/findings/evidence.h"

namespace leakline {

// Arenas that several lines fill give evidence against each.
std::vector<Evidence> attribute(const Job& job, Evidence evidence);

}  // namespace leakline
