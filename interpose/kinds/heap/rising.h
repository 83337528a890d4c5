// Tells whether a level keeps setting new highs, so that closer sampling lasts through a slow leak
// and ends soon after a single rise. One thread at a time. Valid when zeroed.
#pragma once

#include <algorithm>
#include <utility>

#include "interpose/format/terms.h"

namespace leakline {

constexpr format::Tick ticks_in(double seconds) {
  return static_cast<format::Tick>(seconds / format::kTickSeconds);
}

class Rising {
 public:
  static constexpr format::Tick kShortestStay = ticks_in(2);

  // A rise counts for twice the time that the last ones lay apart. That is the shorter of the last
  // two gaps, since a long gap after a short one is more often chance than a leak.
  void note(float level, float least_rise, format::Tick longest_stay, format::Tick now) {
    if (level < high_ + least_rise) return;
    high_ = level;
    const format::Tick before = std::exchange(last_rise_, now);
    if (before == 0) return;
    const format::Tick gap = now - before;
    const format::Tick earlier_gap = std::exchange(last_gap_, gap);
    const format::Tick pace = earlier_gap == 0 ? gap : std::min(gap, earlier_gap);
    until_ = std::max(until_, now + std::clamp(2 * pace, kShortestStay, longest_stay));
  }

  [[nodiscard]] bool goes_on(format::Tick now) const { return now < until_; }

 private:
  float high_;
  format::Tick last_rise_;
  format::Tick last_gap_;
  format::Tick until_;
};

}  // namespace leakline
