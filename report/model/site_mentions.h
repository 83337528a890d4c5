// What whoever shortens or reorders a report's list of sites needs.
#pragma once

#include <tuple>

#include "report/model/report.h"

namespace leakline {

// The sort key of Report::sites.
inline auto rank_in_list(Kind kind, bool reserved, Amount amount) {
  return std::tuple(kind, reserved, -std::abs(weight_of(kind, amount)), -std::abs(amount.count));
}

// Wherever the report names a site.
inline std::vector<int*> mentions_of_sites(Report& report) {
  std::vector<int*> mentions;
  for (std::vector<Finding>* list : {&report.findings, &report.undecided}) {
    for (Finding& finding : *list) {
      for (int& site : finding.sites) mentions.push_back(&site);
    }
  }
  for (Explanation& explanation : report.explanations) {
    if (explanation.site) mentions.push_back(&*explanation.site);
  }
  for (Band& band : report.bands) mentions.push_back(&band.site);
  for (Holding& line : report.memory.lines) mentions.push_back(&line.site);
  for (std::optional<PostMortem>* end : {&report.post_mortem, &report.full_gpu}) {
    if (!*end) continue;
    for (Holding& line : (*end)->holders) mentions.push_back(&line.site);
    if ((*end)->refused_site) mentions.push_back(&*(*end)->refused_site);
  }
  return mentions;
}

}  // namespace leakline
