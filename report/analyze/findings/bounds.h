// Whether a keeper that has a maximum length will reach it before the process runs into a limit.
#pragma once

#include "report/analyze/findings/evidence.h"

namespace leakline {

// The other evidence counts too, where its keepers fill up the same limit.
Bound bound_of(const Job& job, const std::vector<Evidence>& all, const Evidence& evidence);

}  // namespace leakline
