#include "report/analyze/verdicts/own_clock.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "report/analyze/verdicts/envelope.h"

namespace leakline {
namespace {

constexpr size_t kFewestRises = 10;
// A loop that each leaked step slows down grows as a square root, and ends at 0.53.
constexpr double kLeastFinalPace = 0.5;  // of the mean pace

double pace_of(Levels envelope, size_t from, size_t to) {
  return (envelope[to] - envelope[from]) / real(to - from);
}

// A line that acquires only when a cache misses keeps a steady share too. But misses come at random
// and ever more rarely, while a loop that was slowed down goes on like a clock.
std::optional<size_t> start_of_even_tail(const Series& series, Levels envelope, size_t first) {
  constexpr double kFewestUnits = 24;
  const size_t last = envelope.size() - 1;
  const size_t shortest = std::max<size_t>((last - first) / 7, 6);
  for (size_t from = first + 2; from + shortest <= last; ++from) {
    const double pace = pace_of(envelope, from, last);
    const double rise = envelope[last] - envelope[from];
    const double units = series.acquired[last] - series.acquired[from];
    const size_t lead = std::min(from - first, (last - from) / 2);
    if (units < kFewestUnits || pace_of(envelope, from - lead, from) < 1.6 * pace) continue;
    double crooked = 0;
    for (size_t at = from; at < last; ++at)
      crooked = std::max(crooked, std::abs(envelope[at] - envelope[from] - pace * real(at - from)));
    if (crooked <= rise * (0.03 + 1 / units)) return from;
  }
  return std::nullopt;
}

}  // namespace

bool keeps_a_steady_share(const Series& series, size_t first, size_t last) {
  if (series.acquired.empty()) return false;
  const double rise = series.floors[last] - series.floors[first];
  const double units = series.acquired[last] - series.acquired[first];
  if (rise <= 0 || units < 4) return false;
  const std::vector<double> envelope = envelope_of(Levels(series.floors).first(last + 1));
  for (size_t at = first; at < last; ++at) {
    const double kept = (envelope[at] - envelope[first]) / rise;
    if (std::abs(kept - (series.acquired[at] - series.acquired[first]) / units) > 0.08 + 1 / units)
      return false;
  }
  return true;
}

std::optional<Trend> find_uneven_growth(const Series& series, double threshold, double large) {
  const Levels floors = series.floors;
  if (!(series.seconds >= kShortestRun) || floors.size() <= kFewestRises) return std::nullopt;
  const size_t peak = final_peak(floors, series.noise);
  std::vector<double> envelope =
      envelope_of(floors.first(before_last_tooth(floors.first(peak + 1), series.noise) + 1));
  const size_t end = envelope.size() - 1;
  // The first rise may be a warm-up, and a trickle after the last is not the loop's.
  const auto first =
      static_cast<size_t>(std::ranges::upper_bound(envelope, envelope.front()) - envelope.begin());
  if (first + kFewestRises > end) return std::nullopt;
  const double rise = envelope[end] - envelope[first];
  const auto last = static_cast<size_t>(
      std::ranges::lower_bound(envelope, envelope[end] - rise / 500) - envelope.begin());
  if (rise < std::max(threshold, 10 * series.noise) || first + kFewestRises > last)
    return std::nullopt;
  envelope.resize(last + 1);

  size_t held = peak;
  while (held + 1 < floors.size() && floors[held + 1] >= floors[peak] - rise / 10) ++held;
  size_t rises = 0;
  for (size_t at = first; at < last; ++at)
    rises += pace_of(envelope, at, at + 1) > rise / real(last - first) / 20 ? 1 : 0;
  const double seconds_each = series.seconds / real(floors.size());
  const double idle = real(end - last + held - peak);
  if (rises < kFewestRises || real(rises) * seconds_each < kShortestWindow ||
      real(rises) < kLeastWindowShare * real(peak + 1) ||
      idle > kLongestIdle * (real(last - first) + idle) ||
      real(floors.size() - 1 - held) > kLongestTeardown * real(floors.size()) + 1)
    return std::nullopt;

  const bool is_steady = keeps_a_steady_share(series, first, last);
  const size_t tenth = (last - first + 5) / 10;
  const double mean = pace_of(envelope, first, last);
  const double late = pace_of(envelope, last - 2 * tenth, last);
  // A burst at the very end would fill only one of the last two tenths.
  const bool goes_on =
      std::min(pace_of(envelope, last - 2 * tenth, last - tenth),
               pace_of(envelope, last - tenth, last)) >= 0.6 * kLeastFinalPace * mean;
  if ((is_steady || rise >= large) && goes_on && late >= kLeastFinalPace * mean)
    return Trend{rise, late / seconds_each, first, last};
  const auto tail = is_steady ? start_of_even_tail(series, envelope, first) : std::nullopt;
  if (!tail) return std::nullopt;
  return Trend{rise, pace_of(envelope, *tail, last) / seconds_each, first, last};
}

std::optional<Trend> find_root_growth(const Series& series, double least) {
  constexpr size_t kParts = 5;
  constexpr size_t kShortestPart = 4;
  const Levels floors = series.floors;
  if (!(series.seconds >= kShortestRun) || floors.size() <= kParts * kShortestPart)
    return std::nullopt;
  const auto first = static_cast<size_t>(
      std::ranges::find_if(floors, [](double floor) { return floor > 0; }) - floors.begin());
  const size_t last = final_peak(floors, series.noise);
  if (first + kParts * kShortestPart > last ||
      real(floors.size() - 1 - last) > kLongestIdle * real(floors.size() - first))
    return std::nullopt;

  const size_t width = (last + 1 - first) / kParts;
  std::array<double, kParts> means{};
  for (size_t part = 0; part < kParts; ++part) {
    const Levels levels = floors.subspan(last + 1 - (kParts - part) * width, width);
    means[part] = std::reduce(levels.begin(), levels.end()) / real(width);
    // The means of a sawtooth may take any shape.
    const auto [low, high] = std::ranges::minmax(levels);
    if (part >= 2 && low < 0.65 * high) return std::nullopt;
  }
  const auto pace_of_square = [&](size_t from, size_t to) {
    return (means[to] * means[to] - means[from] * means[from]) / real(to - from);
  };
  const double usual = pace_of_square(0, 4);
  // A root starts steeply, unlike a buffer that fills evenly. A warm-up's square slows down too.
  if (means[4] - means[0] < least / 2 || means[4] < least || means[0] < 0.22 * means[4] ||
      pace_of_square(2, 4) < 0.55 * pace_of_square(0, 2) ||
      std::min(pace_of_square(2, 3), pace_of_square(3, 4)) < 0.45 * usual)
    return std::nullopt;
  const double seconds_in_part = real(width) * series.seconds / real(floors.size());
  Trend trend{0, usual / (2 * means.back()) / seconds_in_part, first, last};
  trend.rise = rise_over(series, trend);
  return trend;
}

}  // namespace leakline
