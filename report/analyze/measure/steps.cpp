#include "report/analyze/measure/steps.h"

#include <algorithm>
#include <cmath>

#include "report/analyze/measure/envelope.h"

namespace leakline {
namespace {

// Stacks that ran equally often.
struct Cohort {
  double runs = 0;
  int stacks = 0;
  double rise = 0;
};

double runs_over(const StackRuns& stack, const Rise& window) {
  return stack.acquired[window.last] - stack.acquired[window.first];
}

// Whether the stack kept the same share of what it acquired all through the window.
bool keeps_a_steady_share(const StackRuns& stack, const Rise& window) {
  constexpr double kFewestRuns = 4;
  constexpr double kSlack = 0.08;
  const double rise = rise_over(stack.held.floors, window);
  const double runs = runs_over(stack, window);
  if (rise <= 0 || runs < kFewestRuns) return false;
  const Levels envelope = envelope_of(std::span(stack.held.floors).first(window.last + 1));
  for (size_t at = window.first; at < window.last; ++at) {
    const double kept = (envelope[at] - envelope[window.first]) / rise;
    if (std::abs(kept - (stack.acquired[at] - stack.acquired[window.first]) / runs) >
        kSlack + 1 / runs)
      return false;
  }
  return true;
}

// One stack may take over from another, as when an interpreter specialises its code. This is how
// often the stack would have run, had it served the whole window.
double runs_for_whole(const StackRuns& stack, const Levels& whole, const Rise& window) {
  Rise active = window;
  const auto& acquired = stack.acquired;
  while (active.first < window.last && acquired[active.first + 1] == acquired[window.first])
    ++active.first;
  while (active.last > active.first && acquired[active.last - 1] == acquired[window.last])
    --active.last;
  const double share = rise_over(whole, active) / rise_over(whole, window);
  return runs_over(stack, window) / (share > 0 && share < 0.95 ? share : 1);
}

std::vector<Cohort> cohorts_of(const LineRuns& line, const Rise& window) {
  std::vector<Cohort> singles;
  double steady_rise = 0;
  for (const StackRuns& stack : line.rising) {
    const double rise = rise_over(stack.held.floors, window);
    // This skips stacks such as that of the list which holds what is kept. Its buffer is replaced
    // far less often than once in a step.
    if (stack.held.noise > rise / 8 || rise < window.amount / 500 ||
        !keeps_a_steady_share(stack, window))
      continue;
    singles.push_back({runs_for_whole(stack, line.whole, window), 1, rise});
    steady_rise += rise;
  }
  if (steady_rise < window.amount / 2) return {};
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

// The count of runs that is most likely the count of steps. A model's layers share their stacks, so
// each of those runs several times in a step, while the stacks before and after them run once.
double runs_of_the_slowest(const std::vector<Cohort>& cohorts) {
  // A cohort of one or two stacks may be only a container's own growth. So unless a cohort is
  // larger than that, the one with the largest rise is chosen.
  const auto support = [](const Cohort& cohort) {
    return std::pair(std::max(cohort.stacks, 2), cohort.rise);
  };
  double runs = std::ranges::max(cohorts, {}, support).runs;
  for (const Cohort& cohort : cohorts) {
    if (cohort.stacks >= 3) runs = std::min(runs, cohort.runs);
  }
  return runs;
}

// If only the layers keep anything, the line's temporaries tell how many layers a step has. A line
// has so many stacks that some run a fitting number of times by chance, so they must also keep
// pace.
double layers_in_step(const LineRuns& line, const Rise& window) {
  constexpr int kMostLayers = 8;
  const Levels& largest = line.largest.acquired;
  const double runs = runs_over(line.largest, window);
  for (int layers = kMostLayers; layers > 1; --layers) {
    const auto ran_once_for_all = [&](const Levels& other) {
      const auto is_in_step = [&](size_t at) {
        return std::abs((other[at] - other[window.first]) * layers -
                        (largest[at] - largest[window.first])) <= layers + runs / 16;
      };
      return std::abs(other.back() * layers - line.acquired_by_largest) <=
                 line.acquired_by_largest / 200 &&
             is_in_step((window.first + window.last) / 2) && is_in_step(window.last);
    };
    if (std::ranges::count_if(line.runs_of_others, ran_once_for_all) >= 3) return layers;
  }
  return 1;
}

}  // namespace

std::optional<double> count_steps(const LineRuns& line, const Rise& window) {
  const std::vector<Cohort> cohorts = cohorts_of(line, window);
  if (cohorts.empty()) return std::nullopt;
  const double runs = runs_of_the_slowest(cohorts);
  const double share_kept =
      rise_over(line.largest.held.floors, window) / runs_over(line.largest, window);
  const double kept = share_kept * runs_for_whole(line.largest, line.whole, window);
  // On a library's thread, sites are split by the line that the user's code was at meanwhile. That
  // split is chance, so the count is trusted only if one cohort has nearly all of the rise.
  if (line.is_on_library_thread && cohorts.size() > 1 &&
      std::ranges::max(cohorts, {}, &Cohort::rise).rise < 0.9 * window.amount)
    return std::nullopt;
  if (!(kept >= 1)) return runs;
  if (runs < 1.6 * kept) {
    const bool is_of_largest = runs > 0.95 * runs_over(line.largest, window);
    return runs / (is_of_largest ? layers_in_step(line, window) : 1);
  }
  // A library's thread has one stack for all the work that it is given, so its runs are not steps.
  if (line.is_on_library_thread) return std::nullopt;
  // Keeping the last layer's output in every step looks like keeping one in a few steps, unless
  // another stack of the line ran just as often as one was kept.
  const double expected = line.acquired_by_largest * share_kept;
  const bool is_confirmed = std::ranges::any_of(line.acquired_by_others, [&](double acquired) {
    return std::abs(acquired - expected) <= 0.12 * expected;
  });
  if (is_confirmed) return kept;
  return line.may_hide_a_loop ? std::nullopt : std::optional(runs);
}

}  // namespace leakline
