// Compares two traces, by the measures that a baseline uses.
#pragma once

#include "report/analyze/gate/baseline.h"
#include "report/analyze/measure/parameters.h"
#include "report/model/difference.h"

namespace leakline {

struct Compared {
  Report report;  // with all its sites
  Baseline leaks;
  std::vector<std::string> doubts;
};

Difference compare(const Compared& before, const Compared& after, Thresholds thresholds);

}  // namespace leakline
