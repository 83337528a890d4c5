#include "report/analyze/gate/policy.h"

#include "report/base/units.h"
#include "report/base/usage_error.h"
#include "report/base/words.h"

namespace leakline {

void Policy::fail_only_on(const std::vector<std::string>& names) {
  reasons.clear();
  for (const std::string& name : names) {
    if (const auto* reason = std::ranges::find(kReasonNames, name); reason != kReasonNames.end()) {
      reasons.insert(static_cast<Reason>(reason - kReasonNames.begin()));
    } else if (const auto* cause = std::ranges::find(kCauseNames, name);
               cause != kCauseNames.end()) {
      causes.insert(static_cast<Cause>(cause - kCauseNames.begin()));
    } else {
      throw UsageError("--fail-on does not know \"" + name + "\"; the reasons are " +
                       joined({kReasonNames.begin(), kReasonNames.end()}, ", ") +
                       ", and the causes " +
                       joined({kCauseNames.begin(), kCauseNames.end()}, ", "));
    }
  }
}

void Policy::set_horizon(const std::string& text) {
  horizon = parse_duration(text);
  if (!horizon)
    throw UsageError("--horizon " + text +
                     ": expected a time with its unit, such as 90s, 30m, 24h or 7d");
}

}  // namespace leakline
