// The report for a pull request or a CI summary. A finding with a suspect is a bug report for that
// package. Such text gets published, so it has no values from command lines and no home folder.
#pragma once

#include <ostream>

#include "report/model/report.h"

namespace leakline {

void render_markdown(Report report, const std::string& sysroot, std::ostream& out);

}  // namespace leakline
