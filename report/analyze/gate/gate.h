// The decision of `leakline check`.
#pragma once

#include "report/analyze/gate/baseline.h"
#include "report/analyze/gate/policy.h"

namespace leakline {

// A server has no other end than SIGTERM or SIGINT. Shells and the JVM turn those into a status.
bool is_orderly_end(std::optional<int> exit_status, std::optional<int> signal);

GateResult judge(const Job& job, const Report& report, const Policy& policy,
                 const Baseline& baseline);

}  // namespace leakline
