// From a job to its report.
#pragma once

#include "report/analyze/verdicts/evidence.h"

namespace leakline {

// `top` is how many sites of each kind to list besides those of findings; 0 for all.
Report analyze(Job& job, Thresholds thresholds, size_t top);

}  // namespace leakline
