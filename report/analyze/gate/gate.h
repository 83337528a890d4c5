// The decision of `leakline check`.
#pragma once

#include "report/analyze/gate/baseline.h"
#include "report/analyze/gate/policy.h"

namespace leakline {

GateResult judge(const Assessment& job, const Policy& policy, const Baseline& baseline);

}  // namespace leakline
