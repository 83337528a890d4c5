// How a process's timeline is divided into windows. It takes bounded space, and its last minute has
// the same resolution after a hundred hours as after two minutes.
#pragma once

#include <span>

#include "interpose/format/terms.h"

namespace leakline::format {

inline constexpr int kWindowBits = 7;
inline constexpr size_t kMostWindows = 1 << kWindowBits;

// The width that splits the process's lifetime so far into 64 to 128 equal parts.
constexpr Tick even_width(Tick now) {
  return Tick{1} << std::max(0, static_cast<int>(std::bit_width(now)) - kWindowBits);
}

// A floor is taken over one interval. Intervals lengthen as the process ages, up to half a second.
inline constexpr Tick kLongestInterval = 32;
constexpr Tick interval_width(Tick now) { return std::min(even_width(now), kLongestInterval); }
constexpr Tick interval_start(Tick now) { return now & ~(interval_width(now) - 1); }

// Older intervals are merged into windows, which double in width with their age. This is the width
// of the window that holds `tick`, and that window starts at a multiple of it.
constexpr Tick window_width(Tick tick, Tick now) {
  // There are four or five windows of each width, and the widest cover the rest of the life.
  constexpr uint64_t kMostOfEachWidth = 5;
  if (even_width(now) <= kLongestInterval) return even_width(now);
  Tick width = kLongestInterval;
  for (size_t narrower = 0; std::min<Tick>(now, INT32_MAX) / width + narrower >= kMostWindows;
       narrower += kMostOfEachWidth)
    width *= 2;
  while (width > kLongestInterval && (tick & ~(width - 1)) + kMostOfEachWidth * width > now)
    width /= 2;
  return width;
}

// Of three or more samples in order of their `tick`, the one whose loss would leave the smallest
// gap for its age. It is never the first or the last.
template <class Sample>
size_t least_needed(std::span<const Sample> samples) {
  constexpr float kTicksKeptEvenly = 600;
  const auto now = static_cast<float>(samples.back().tick);
  const auto loss = [&](size_t index) {
    const float age = now - static_cast<float>(samples[index].tick);
    return static_cast<float>(samples[index + 1].tick - samples[index - 1].tick) /
           (std::min(age, now / 4) + kTicksKeptEvenly);
  };
  size_t least = 1;
  for (size_t index = 2; index + 1 < samples.size(); ++index)
    least = loss(index) < loss(least) ? index : least;
  return least;
}

}  // namespace leakline::format
