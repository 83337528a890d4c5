// Merges evidence into findings: one per cause, worst first.
#pragma once

#include "report/analyze/findings/evidence.h"

namespace leakline {

struct Leaks {
  Timeline timeline;
  std::vector<Finding> findings;  // their sites are SiteIds
  std::vector<Finding> undecided;
  std::vector<Evidence> evidence;            // all of it, also what is explained or suppressed
  std::map<SiteId, Amount> grown;            // each site's part of a finding's growth
  std::map<const Rule*, Amount> suppressed;  // what each rule hid, outstanding or not
};

Leaks find_leaks(const Job& job, Thresholds thresholds);

void sort_worst_first(std::vector<Finding>& findings);

}  // namespace leakline
