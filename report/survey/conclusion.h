// Turns a survey's readings into a list of what grows, the worst first.
#pragma once

#include "report/survey/candidates.h"

namespace leakline {

// Fills in the survey's growth and its two rates.
void conclude(const std::vector<Readings>& processes, Thresholds thresholds, Survey& survey);

}  // namespace leakline
