// Whether a keeper that has a maximum length will reach it before the process runs into a limit.
#pragma once

#include "report/analyze/findings/evidence.h"

namespace leakline {

// `all` is needed because other bounded keepers may be filling up towards the same limit.
Bound bound_of(const Job& job, const std::vector<Evidence>& all, const Evidence& evidence);

}  // namespace leakline
