// The report as one web page that opens offline.
#pragma once

#include <ostream>
#include <string>

#include "report/model/report.h"

namespace leakline {

// Source files are looked for under `sysroot` first.
void render_html(const Report& report, std::ostream& out, const std::string& sysroot = {});

}  // namespace leakline
