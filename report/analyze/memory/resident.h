// Growth of resident memory that belongs to no line.
#pragma once

#include "report/analyze/job/job.h"

namespace leakline {

std::vector<Explanation> explain_resident_growth(const Job& job, int process);

}  // namespace leakline
