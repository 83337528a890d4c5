// The sites as a gzipped profile.proto, with the sample types KIND_count and KIND_bytes.
#pragma once

#include <ostream>

#include "report/model/report.h"

namespace leakline {

void render_pprof(const Report& report, std::ostream& out);

// What a running job holds now, with the names that continuous profilers know from Go. Each stack
// ends at the user's line, which is then what pprof lists on top.
std::string render_live_pprof(const Report& report);

}  // namespace leakline
