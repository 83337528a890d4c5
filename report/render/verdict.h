// The verdict in a few lines, for a place as small as Kubernetes' termination log.
#pragma once

#include "report/model/report.h"

namespace leakline {

inline constexpr size_t kLongestVerdict = 4096;  // bytes

// The worst leak's line and keeper come first, since a pod with many containers keeps only the
// first 1,024 bytes of each. It quotes no source, since whoever can list the pods can read it.
std::string render_verdict(const Report& report);

}  // namespace leakline
