// Says what grows in a process that is not traced, and in its descendants, by comparing readings.
// It injects nothing, pauses nothing and pages nothing in. See docs/why.md.
#pragma once

#include <functional>
#include <span>

#include "report/analyze/measure/parameters.h"
#include "report/model/survey.h"

namespace leakline {

struct SurveyOptions {
  double seconds = 30;
  Thresholds thresholds;
  std::string ownership_rules;
  // Waits that long. The survey has no age while it lets the job finish its imports. False ends
  // that wait, or ends the survey with one more reading.
  std::function<bool(double seconds, std::optional<double> age)> wait;
  std::function<void(std::span<char>)> on_fetch;  // as in ProcessMemory
};

// Throws UsageError if the process has ended already.
Survey take_survey(int pid, const SurveyOptions& options);

}  // namespace leakline
