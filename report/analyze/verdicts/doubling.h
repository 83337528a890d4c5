// Growth in a buffer that multiplies its size whenever it is full, as a std::vector does. Its steps
// are too few and too uneven for find_growth() to judge. See docs/detector.md.
#pragma once

#include "report/analyze/verdicts/trend.h"

namespace leakline {

struct Doubling {
  Trend trend;          // its rate is that at which the buffer filled
  double last_step;     // in seconds of the life
  double filled_since;  // by the end, had it kept that rate
  double room;          // that the last step made
  bool just_grew;

  // The size cannot tell, but the pages that it has touched since the last step can.
  [[nodiscard]] bool keeps_filling(double resident_rise) const;
};

// Nothing if the series has another shape.
std::optional<Doubling> find_doubling(const Series& bytes);

}  // namespace leakline
