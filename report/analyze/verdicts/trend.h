// The growth detector: does the floor of a series keep rising? See docs/detector.md.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

namespace leakline {

// A series of fewer seconds than this never shows a trend.
inline constexpr double kShortestRun = 1.0;

inline constexpr double kShortestWindow = 0.5;     // seconds
inline constexpr double kLeastWindowShare = 0.18;  // of the life before the teardown
inline constexpr double kLongestTeardown = 0.3;    // of the life
inline constexpr double kLongestIdle = 0.22;       // of the window and the idle tail together

struct Series {
  // The least amount outstanding in each of 8 to 128 equal intervals of a process's life.
  std::vector<double> floors;
  double seconds = 0;
  // The standard deviation of the sampling error at the series' top level; 0 when it is exact.
  double noise = 0;
  // The line's own clock: how many units it had acquired by each interval. Empty if unknown.
  std::vector<double> acquired;
};

struct Trend {
  double rise = 0;  // of the floor, over the whole window
  double per_second = 0;
  size_t first = 0;  // the window of intervals that shows the rise, both ends included
  size_t last = 0;
};

// How far the floor rose, for good, over the trend's window.
double rise_over(const Series& series, const Trend& trend);

// Finds a lasting rise of at least `threshold`, which is in the units of the floors.
std::optional<Trend> find_growth(const Series& series, double threshold);

}  // namespace leakline
