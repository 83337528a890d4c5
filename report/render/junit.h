// The gate's verdict as JUnit XML, which CI systems show as test results.
#pragma once

#include <ostream>

#include "report/model/gate_result.h"
#include "report/model/report.h"

namespace leakline {

void render_junit(const Report& report, const GateResult& gate, std::ostream& out);

}  // namespace leakline
