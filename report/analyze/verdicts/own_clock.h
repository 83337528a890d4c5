// Growth as the line's own loop sees it, whatever the wall clock says. See docs/detector.md.
#pragma once

#include "report/analyze/verdicts/trend.h"

namespace leakline {

// Whether the line kept the same share of what it acquired all through that window.
bool keeps_a_steady_share(const Series& series, size_t first, size_t last);

// Finds growth that is too uneven for find_growth(), because the loop paused or slowed down. Its
// rate is the latest. A rise of `large` or more counts even if the share that is kept falls.
std::optional<Trend> find_uneven_growth(const Series& series, double threshold, double large);

}  // namespace leakline
