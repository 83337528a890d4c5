// Whether a few dozen readings show a rise that is more than a sawtooth or noise.
#pragma once

#include <span>

#include "report/model/report.h"

namespace leakline {

struct Trend {
  double per_second = 0;   // of its floors; it may be negative
  double seconds = 0;      // from the first reading to the last
  int gains = 0;           // the readings that were the highest so far
  bool has_risen = false;  // to a level that is above all of its first quarter, or never falling
  bool is_steady = false;  // in each quarter

  [[nodiscard]] double rise() const { return per_second * seconds; }
};

// The readings without their level start, if that takes over a quarter of them, since growth may
// begin at any time.
std::vector<Point> from_its_onset(std::span<const Point> readings);

Trend trend_of(std::span<const Point> readings);

}  // namespace leakline
