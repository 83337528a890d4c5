// The report for scripts. Fields may be added, but never renamed or removed.
#pragma once

#include <ostream>

#include "report/model/report.h"

namespace leakline {

void render_json(const Report& report, std::ostream& out);

}  // namespace leakline
