// A trainer that is installed as a package is the user's own code, though it lies among the
// libraries.
#pragma once

#include "report/trace/trace.h"

namespace leakline {

// A rule for each package that a process was started in, by `python -m` or by a script that only
// calls it. Launchers and test runners are left out.
std::string rules_for_entry_points(const Trace& trace);

}  // namespace leakline
