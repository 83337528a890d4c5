// The sites as a gzipped profile.proto, with the sample types KIND_count and KIND_bytes.
#pragma once

#include <ostream>

#include "report/model/report.h"

namespace leakline {

void render_pprof(const Report& report, std::ostream& out);

}  // namespace leakline
