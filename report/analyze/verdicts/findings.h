// Merges evidence into findings: one per cause, worst first.
#pragma once

#include "report/analyze/verdicts/evidence.h"

namespace leakline {

struct Leaks {
  std::vector<Finding> findings;             // their sites are SiteIds
  std::vector<Evidence> evidence;            // all of it, also what is innocent or suppressed
  std::map<SiteId, Amount> grown;            // each site's part of a finding's growth
  std::map<const Rule*, Amount> suppressed;  // what each rule hid, outstanding or not
};

Leaks find_leaks(const Job& job, Thresholds thresholds);

}  // namespace leakline
