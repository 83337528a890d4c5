#include "report/analyze/verdicts/line_growth.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "report/analyze/verdicts/doubling.h"
#include "report/analyze/verdicts/envelope.h"
#include "report/analyze/verdicts/own_clock.h"

namespace leakline {
namespace {

bool is_anonymous_memory(const LineSeries& line) {
  return line.kind == Kind::heap ||
         (line.kind == Kind::mmap && (line.flags & (format::kFileBacked | format::kReserved)) == 0);
}

// A framework makes kernels, plans and arenas for each new shape. They are a speck of its memory.
bool is_faint(const LineSeries& line, const Growth& growth) {
  constexpr double kNeverFaint = 32 << 20;
  constexpr double kManyMappings = 1024;
  return is_anonymous_memory(line) &&
         rise_over(line.bytes, growth.trend) < std::min(line.process_bytes / 50, kNeverFaint) &&
         (growth.measure == Measure::bytes || growth.trend.rise < kManyMappings);
}

// A leak adds the same in each part of its window. Such a cache slows down, or comes in bursts.
bool is_straight(const Series& series, const Trend& trend) {
  constexpr int kParts = 4;
  double least = INFINITY;
  double most = 0;
  const auto end_of = [&](int part) {
    return trend.first + (trend.last - trend.first) * part / kParts;
  };
  for (int part = 0; part < kParts; ++part) {
    const Trend window = {.first = end_of(part), .last = end_of(part + 1)};
    const double pace =
        rise_over(series, window) / std::max(static_cast<double>(window.last - window.first), 1.0);
    least = std::min(least, pace);
    most = std::max(most, pace);
  }
  return least >= most / 2;
}

// An arena adds a larger block whenever a request is the largest so far. A leak in each of a few
// epochs adds the same each time.
bool is_a_few_unequal_jumps(const Series& series, const Trend& trend) {
  constexpr size_t kFew = 5;
  const std::vector<double> envelope = envelope_of(Levels(series.floors).first(trend.last + 1));
  std::vector<double> jumps;
  size_t rising_intervals = 0;
  bool was_rising = false;
  for (size_t index = trend.first; index < trend.last; ++index) {
    const double step = envelope[index + 1] - envelope[index];
    const bool is_rising = step >= trend.rise / 20;
    if (is_rising) (was_rising ? jumps.back() : jumps.emplace_back()) += step;
    was_rising = is_rising;
    rising_intervals += is_rising ? 1 : 0;
  }
  return rising_intervals <= 2 * jumps.size() && jumps.size() >= 2 && jumps.size() <= kFew &&
         std::reduce(jumps.begin(), jumps.end()) >= 0.9 * trend.rise &&
         std::ranges::is_sorted(jumps) && jumps.back() >= 1.8 * jumps[jumps.size() - 2];
}

// Hooks and callbacks that pile up each run in every step, and replace what they keep. That slows
// the loop, so they grow as a square root. A cache may too, but it acquires only what it keeps.
std::optional<Trend> find_piling_callbacks(const LineSeries& line, double least) {
  constexpr double kLeastTurnover = 10;
  const auto trend = line.is_one_stack && line.is_users && !line.bytes.acquired.empty()
                         ? find_root_growth(line.bytes, least)
                         : std::nullopt;
  return trend &&
                 line.bytes.acquired[trend->last] >= kLeastTurnover * line.count.floors[trend->last]
             ? trend
             : std::nullopt;
}

// A reservation's bytes are only address space, and heap blocks do not run out by number.
std::optional<Growth> judge_trend(const LineSeries& line, Thresholds thresholds) {
  const bool reserved = line.kind == Kind::mmap && (line.flags & format::kReserved) != 0;
  const bool bytes_first = has_only_bytes(line.kind) || is_cuda_memory(line.kind) ||
                           (line.kind == Kind::mmap && (line.flags & format::kFileBacked) == 0);
  for (const Measure measure : bytes_first ? std::array{Measure::bytes, Measure::count}
                                           : std::array{Measure::count, Measure::bytes}) {
    if (measure == Measure::count ? has_only_bytes(line.kind) : reserved) continue;
    const auto threshold =
        static_cast<double>(measure == Measure::count ? thresholds.count : thresholds.bytes);
    const Series& series = line.in(measure);
    auto trend = find_growth(series, threshold);
    const double large = measure == Measure::bytes ? line.process_bytes / 20 : INFINITY;
    if (!trend) trend = find_uneven_growth(series, threshold, large);
    if (!trend) trend = find_piling_callbacks(line, std::max(threshold, large));
    if (trend && !(line.kind == Kind::heap && is_a_few_unequal_jumps(series, *trend)))
      return Growth{*trend, measure};
  }
  return std::nullopt;
}

// From the last pulse before that time to the highest one after it.
double resident_rise(const LineSeries& line, double seconds) {
  constexpr double kLongestCopy = 0.5;  // seconds
  std::optional<Point> before;
  double highest = 0;
  for (const Point& pulse : line.anonymous) {
    if (pulse.seconds > seconds) {
      highest = std::max(highest, pulse.value);
    } else if (before && pulse.seconds - before->seconds < kLongestCopy) {
      // A pulse just after another may come from within the copy, when both buffers are resident.
      before->value = std::min(before->value, pulse.value);
    } else {
      before = pulse;
    }
  }
  return highest - before.value_or(Point{}).value;
}

}  // namespace

std::optional<Growth> judge_line(const LineSeries& line, Thresholds thresholds) {
  auto buffer = line.kind == Kind::heap ? find_doubling(line.bytes) : std::nullopt;
  // An arena keeps its earlier blocks, and a new one says nothing of how full those are.
  if (buffer && rise_over(line.count, buffer->trend) >= 3) buffer->just_grew = false;
  if (buffer && (buffer->trend.rise < static_cast<double>(thresholds.bytes) ||
                 !buffer->keeps_filling(resident_rise(line, buffer->last_step))))
    return std::nullopt;
  const auto growth =
      buffer ? Growth{buffer->trend, Measure::bytes} : judge_trend(line, thresholds);
  if (!growth || thresholds.is_chosen || !is_faint(line, *growth)) return growth;
  return line.is_users && (line.flags & format::kArena) == 0 &&
                 is_straight(line.in(growth->measure), growth->trend)
             ? growth
             : std::nullopt;
}

}  // namespace leakline
