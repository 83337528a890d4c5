// Finds the user's line for growth that was judged without one: on a library's thread, in Python's
// arenas, or in a library's own mappings.
#pragma once

#include "report/analyze/verdicts/evidence.h"

namespace leakline {

// Arenas that several lines fill give evidence against each.
std::vector<Evidence> attribute(const Job& job, Evidence evidence);

// The lines whose samples of Python's small objects rose in that stretch, each with the rise of its
// sites. The largest comes first, and those of no weight are left out.
std::vector<std::map<SiteId, double>> lines_of_small_objects(const Job& job, int process, Tick from,
                                                             Tick to);

}  // namespace leakline
