// Takes from a job's ledgers what the gate needs besides the report.
#pragma once

#include "report/analyze/job/job.h"
#include "report/model/assessment.h"

namespace leakline {

// A server has no other end than SIGTERM or SIGINT. Shells and the JVM turn those into a status.
bool is_orderly_end(std::optional<int> exit_status, std::optional<int> signal);

Standing standing_of(const Job& job, const Report& report);

}  // namespace leakline
