#include "report/analyze/measure/phases.h"

#include <algorithm>
#include <numeric>

#include "report/analyze/measure/parameters.h"

namespace leakline {
namespace {

// Splits a rise's time into three parts. A line is part of the loop if it runs all through them.
class Thirds {
 public:
  Thirds(const Life& life, const Rise& rise) {
    const double begin = life.starts[rise.first];
    const double length = life.starts[rise.last] - begin;
    for (int third = 0; third < 3; ++third)
      edges_[third] =
          std::ranges::lower_bound(life.starts, begin + length * third / 3) - life.starts.begin();
    edges_[3] = static_cast<ptrdiff_t>(rise.last);
  }

  [[nodiscard]] double sum(const Levels& units, int third) const {
    return std::reduce(units.begin() + edges_[third], units.begin() + edges_[third + 1]);
  }

 private:
  std::array<ptrdiff_t, 4> edges_{};
};

double start_of(const Life& life, const Activity& activity) {
  return life.starts[std::ranges::find_if(activity.units, [](double units) { return units > 0; }) -
                     activity.units.begin()];
}

double end_of(const Life& life, const Activity& activity) {
  const auto last = std::find_if(activity.units.rbegin(), activity.units.rend(),
                                 [](double units) { return units > 0; });
  return last == activity.units.rend() ? 0 : life.starts[activity.units.rend() - last - 1];
}

// Whether the process stayed busy after the rise while no line of the user's acquired anything.
// That suggests the same loop with its cache full, since any other phase of a job would acquire.
bool ran_on_unseen(const Life& life, const Rise& rise) {
  const size_t end = std::ranges::upper_bound(life.starts, life.teardown) - life.starts.begin() - 1;
  if (life.effort.empty() || end <= rise.last) return false;
  const auto pace = [&](size_t from, size_t to) {
    return (life.effort[to] - life.effort[from]) / (life.starts[to] - life.starts[from]);
  };
  const Thirds afterwards(life, {.first = rise.last, .last = end});
  return pace(rise.last, end) > kSlightShare * pace(rise.first, rise.last) &&
         std::ranges::none_of(life.activities, [&](const Activity& activity) {
           return activity.loop != kAnyLoop && afterwards.sum(activity.units, 1) > 0;
         });
}

// How many times as often the clock ticked for each run of the line in the later half of their
// common time as in the earlier. Nothing unless it ticked through most of the rise.
std::optional<double> gain_on_line(const Life& life, const Line& line, const Rise& rise,
                                   const Clock& clock) {
  const auto line_runs = [&](ptrdiff_t point) {
    const auto after = std::ranges::upper_bound(life.starts, clock.seconds[point]);
    return line.acquired[after - life.starts.begin() - 1];
  };
  const auto point_at = [](const Levels& levels, double level) {
    return std::ranges::lower_bound(levels, level) - levels.begin();
  };
  const ptrdiff_t first = point_at(clock.seconds, life.starts[rise.first]);
  const ptrdiff_t last = point_at(clock.seconds, life.starts[rise.last] + rise.longest_pause) - 1;
  if (first >= last || 2 * (line_runs(last) - line_runs(first)) <
                           line.acquired[rise.last] - line.acquired[rise.first])
    return std::nullopt;
  const ptrdiff_t middle =
      point_at(clock.runs, std::midpoint(clock.runs[first], clock.runs[last])) - 1;
  if (middle <= first || clock.runs[middle] <= clock.runs[first] ||
      line_runs(middle) <= line_runs(first))
    return std::nullopt;
  const auto ticks_a_run = [&](ptrdiff_t from, ptrdiff_t to) {
    return (clock.runs[to] - clock.runs[from]) / std::max(line_runs(to) - line_runs(from), 1.0);
  };
  return ticks_a_run(middle, last) / ticks_a_run(first, middle);
}

bool is_training(Work work) { return work == Work::trains || work == Work::fits; }

}  // namespace

Phase phase_of(const Life& life, const Line& line, const Rise& rise) {
  const Thirds thirds(life, rise);
  Phase phase{.ran_on_unseen = ran_on_unseen(life, rise), .loop_start = life.starts[rise.first]};
  double training_end = 0;
  for (const Activity& activity : life.activities) {
    const double end = end_of(life, activity);
    if (end > life.starts[rise.last]) phase.later_work = std::max(phase.later_work, activity.work);
    // The first third may be a warm-up, in which only a part of the loop ran.
    if (thirds.sum(activity.units, 1) <= 0 || thirds.sum(activity.units, 2) <= 0) continue;
    phase.work = std::max(phase.work, activity.work);
    if (is_training(activity.work)) training_end = std::max(training_end, end);
    const bool is_of_loop = activity.loop == line.loop || activity.line == 0 ||
                            (line.loop == kAnyLoop && activity.loop != kOtherProcess);
    if (!is_of_loop) continue;
    phase.loop_end = std::max(phase.loop_end, end);
    if (activity.line == line.key)
      phase.loop_start = std::min(phase.loop_start, start_of(life, activity));
    phase.has_other_lines |= activity.line != line.key && activity.loop != kAnyLoop;
  }
  // A function that trains and then evaluates keeps running the lines that both phases share, so a
  // training loop is taken to end with its last training work.
  if (is_training(phase.work)) phase.loop_end = training_end;
  phase.loop_end = std::min(phase.loop_end, life.teardown);
  return phase;
}

bool runs_with_its_loop(const Life& life, const Line& line, const Rise& rise) {
  int agree = 0;
  int outrun = 0;
  for (const Clock& clock : life.clocks) {
    if (clock.line == line.key || clock.loop != line.loop || line.acquired.empty()) continue;
    if (const auto gain = gain_on_line(life, line, rise, clock)) ++(*gain > 1.5 ? outrun : agree);
  }
  return outrun < kSlightShare * agree;
}

}  // namespace leakline
