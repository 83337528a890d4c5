// The data that the web page's script draws.
#pragma once

#include <string>

#include "report/model/report.h"

namespace leakline {

// JSON of a few megabytes at most, however large the report. It holds no `<`, so it is safe inside
// a script element.
std::string page_data(const Report& report, const std::string& sysroot);

}  // namespace leakline
