#include "report/survey/trend.h"

#include <algorithm>
#include <utility>

namespace leakline {
namespace {

constexpr size_t kQuarters = 4;
constexpr size_t kFewestForQuarters = 2 * kQuarters;

// One reading that is below both its neighbours may have been torn.
std::vector<Point> without_dips(std::span<const Point> readings) {
  std::vector<Point> points(readings.begin(), readings.end());
  for (size_t at = 1; at + 1 < readings.size() && readings.size() >= kFewestForQuarters; ++at)
    points[at].value =
        std::max(readings[at].value, std::min(readings[at - 1].value, readings[at + 1].value));
  return points;
}

}  // namespace

std::vector<Point> from_its_onset(std::span<const Point> readings) {
  size_t onset = 0;
  while (onset + 1 < readings.size() && readings[onset + 1].value == readings.front().value)
    ++onset;
  if (onset <= readings.size() / kQuarters || readings.size() - onset < kFewestForQuarters)
    onset = 0;
  return {readings.begin() + static_cast<ptrdiff_t>(onset), readings.end()};
}

Trend trend_of(std::span<const Point> readings) {
  if (readings.size() < 2 || readings.back().seconds <= readings.front().seconds) return {};
  const std::vector<Point> points = without_dips(readings);
  const size_t parts = points.size() < kFewestForQuarters ? 2 : kQuarters;
  std::vector<Point> floors;
  std::vector<double> ceilings;
  for (size_t part = 0; part < parts; ++part) {
    const size_t begin = part * points.size() / parts;
    const auto its = std::span(points).subspan(begin, (part + 1) * points.size() / parts - begin);
    floors.push_back(std::ranges::min(its, {}, &Point::value));
    ceilings.push_back(std::ranges::max(its, {}, &Point::value).value);
  }
  const bool never_fell = std::ranges::is_sorted(points, {}, &Point::value);
  const Point from = never_fell ? points.front() : floors.front();
  const Point to = never_fell ? points.back() : floors.back();
  Trend trend = {.per_second = (to.value - from.value) / (to.seconds - from.seconds),
                 .seconds = points.back().seconds - points.front().seconds};
  double highest = points.front().value;
  for (const Point& point : points)
    trend.gains += point.value > std::exchange(highest, std::max(highest, point.value)) ? 1 : 0;
  trend.has_risen =
      to.value > from.value && (never_fell || (parts == kQuarters && to.value > ceilings.front()));
  trend.is_steady = trend.has_risen && parts == kQuarters;
  for (size_t part = 1; part < parts; ++part)
    trend.is_steady &=
        floors[part].value > floors[part - 1].value && ceilings[part] > ceilings[part - 1];
  return trend;
}

}  // namespace leakline
