// Growth as the line's own loop sees it, whatever the wall clock says. See docs/detector.md.
#pragma once

#include "report/analyze/verdicts/trend.h"

namespace leakline {

// Whether the line kept the same share of what it acquired all through that window.
bool keeps_a_steady_share(const Series& series, size_t first, size_t last);

// Finds growth that is too uneven for find_growth(), because the loop paused or slowed down. Its
// rate is the latest. A rise of `large` or more counts even if the share that is kept falls.
std::optional<Trend> find_uneven_growth(const Series& series, double threshold, double large);

// Finds a rise of `least` or more that goes with the square root of time. It works on means, so it
// also serves a line whose samples are drawn anew in every step.
std::optional<Trend> find_root_growth(const Series& series, double least);

}  // namespace leakline
