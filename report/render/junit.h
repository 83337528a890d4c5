// The gate's verdict as JUnit XML, which CI systems show as test results.
#pragma once

#include <ostream>

#include "report/model/report.h"
#include "report/model/verdict.h"

namespace leakline {

void render_junit(const Report& report, const Verdict& verdict, std::ostream& out);

}  // namespace leakline
