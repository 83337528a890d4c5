// Tells a leak in the JVM or Julia from garbage that has not been collected yet. Both rise alike
// until the old objects are collected, which may take longer than the run.
#pragma once

#include "report/analyze/findings/evidence.h"

namespace leakline {

// Growth in memory that a collector frees stays a finding only if a look or a full collection has
// shown it to be alive. Call once the evidence has its decision and its sightings.
void allow_for_garbage(const Job& job, Evidence& evidence);

}  // namespace leakline
