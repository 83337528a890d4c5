// The growth detector: does the floor of a series keep rising? See docs/detector.md.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

namespace leakline {

// A series of fewer seconds than this never shows a trend.
inline constexpr double kShortestRun = 1.0;

struct Series {
  // The least amount outstanding in each of 8 to 128 equal intervals of a process's life.
  std::vector<double> floors;
  double seconds = 0;
  // The standard deviation of the sampling error at the series' top level; 0 when it is exact.
  double noise = 0;
};

struct Trend {
  double rise = 0;  // of the floor, over the whole window
  double per_second = 0;
  size_t first = 0;  // the window of intervals that shows the rise, both ends included
  size_t last = 0;
};

// Finds a lasting rise of at least `threshold`, which is in the units of the floors.
std::optional<Trend> find_growth(const Series& series, double threshold);

}  // namespace leakline
