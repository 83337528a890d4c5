// Temporary files that one process made, and another removed once the first had ended.
#pragma once

#include "report/analyze/findings/evidence.h"

namespace leakline {

// Whether the job has removed most of the files that this growth consists of.
bool were_removed_by_the_job(const Job& job, const Evidence& evidence);

}  // namespace leakline
