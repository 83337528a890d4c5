#include "report/analyze/verdicts/steps.h"

#include <algorithm>
#include <cmath>

#include "report/analyze/verdicts/own_clock.h"

namespace leakline {
namespace {

// Stacks that ran equally often.
struct Cohort {
  double runs = 0;
  int stacks = 0;
  double rise = 0;
};

double runs_over(const Series& series, const Trend& trend) {
  return series.acquired[trend.last] - series.acquired[trend.first];
}

// One stack may take over from another, as when an interpreter specialises its code. This is how
// often the stack would have run, had it served the whole window.
double runs_for_whole(const Series& series, const Series& whole, const Trend& trend) {
  Trend active = trend;
  const auto& acquired = series.acquired;
  while (active.first < trend.last && acquired[active.first + 1] == acquired[trend.first])
    ++active.first;
  while (active.last > active.first && acquired[active.last - 1] == acquired[trend.last])
    --active.last;
  const double share = rise_over(whole, active) / rise_over(whole, trend);
  return runs_over(series, trend) / (share > 0 && share < 0.95 ? share : 1);
}

std::vector<Cohort> cohorts_of(const LineRuns& line, const Trend& trend) {
  std::vector<Cohort> singles;
  double steady_rise = 0;
  for (const Series& series : line.rising) {
    const double rise = rise_over(series, trend);
    // A list that holds what is kept grows at its own, much slower, clock.
    if (series.noise > rise / 8 || rise < trend.rise / 500 ||
        !keeps_a_steady_share(series, trend.first, trend.last))
      continue;
    singles.push_back({runs_for_whole(series, line.whole, trend), 1, rise});
    steady_rise += rise;
  }
  if (steady_rise < trend.rise / 2) return {};
  std::vector<Cohort> cohorts;
  for (const Cohort& slowest : singles) {
    Cohort& cohort = cohorts.emplace_back(Cohort{slowest.runs});
    for (const Cohort& single : singles) {
      if (single.runs < cohort.runs || single.runs > 1.05 * cohort.runs) continue;
      ++cohort.stacks;
      cohort.rise += single.rise;
    }
  }
  return cohorts;
}

// A model's layers share their stacks, so each of those runs several times in a step. The stacks
// before and after the layers run once.
double runs_of_the_slowest(const std::vector<Cohort>& cohorts) {
  // One or two stacks may be a container's own growth, so then the bulk of the rise decides.
  const auto support = [](const Cohort& cohort) {
    return std::pair(std::max(cohort.stacks, 2), cohort.rise);
  };
  double runs = std::ranges::max(cohorts, {}, support).runs;
  for (const Cohort& cohort : cohorts) {
    if (cohort.stacks >= 3) runs = std::min(runs, cohort.runs);
  }
  return runs;
}

}  // namespace

std::optional<double> count_steps(const LineRuns& line, const Trend& trend) {
  const std::vector<Cohort> cohorts = cohorts_of(line, trend);
  if (cohorts.empty()) return std::nullopt;
  const double runs = runs_of_the_slowest(cohorts);
  const double share_kept = rise_over(line.largest, trend) / runs_over(line.largest, trend);
  const double kept = share_kept * runs_for_whole(line.largest, line.whole, trend);
  if (!(kept >= 1) || runs < 1.6 * kept) return runs;
  // A library's thread has one stack for all the work that it is given.
  if (line.is_on_library_thread) return std::nullopt;
  // Keeping the last layer's output in every step looks like keeping one in a few steps, unless
  // another stack of the line ran just as often as one was kept.
  const double expected = line.acquired_by_largest * share_kept;
  const bool has_witness = std::ranges::any_of(line.acquired_by_others, [&](double acquired) {
    return std::abs(acquired - expected) <= 0.12 * expected;
  });
  if (has_witness) return kept;
  return line.may_hide_a_loop ? std::nullopt : std::optional(runs);
}

}  // namespace leakline
