#include "report/analyze/timeline/activities.h"

#include <cmath>

namespace leakline {
namespace {

// What was acquired between two of a cell's points is spread evenly over that time.
void spread(const Cell& cell, double offset, const std::vector<Tick>& edges, Levels& units) {
  for (size_t point = 1; point < cell.progress.size(); ++point) {
    const Progress before = cell.progress[point - 1];
    const double from = before.tick + offset;
    const double to = cell.progress[point].tick + offset;
    const double pace = (cell.progress[point].acquired - before.acquired) / (to - from);
    const auto first = std::ranges::upper_bound(edges, std::max(from, 0.0)) - edges.begin() - 1;
    for (size_t index = first; pace > 0 && index < units.size() && edges[index] < to; ++index)
      units[index] +=
          pace * (std::min<double>(to, edges[index + 1]) - std::max<double>(from, edges[index]));
  }
}

}  // namespace

std::vector<Activity> activities_of(const Job& job, int process, const std::vector<Tick>& edges) {
  const Levels none(edges.size() - 1);
  // An older trace does not record when lines ran, so every loop is taken to have run to the end.
  if (!job.ledger_of(process)->has(format::kShortIntervals))
    return {{.units = Levels(none.size(), 1)}};
  const Process& self = job.tree.processes[process];
  std::map<std::tuple<int, uint64_t, Work>, Activity> by_path;
  for (const Process& other : job.tree.processes) {
    const bool is_self = other.id == process;
    if (!job.is_judged(other.id) || other.ended < self.started || other.started > self.ended ||
        !(is_self || other.id == self.parent || other.parent == process))
      continue;
    for (const Cell& cell : job.ledger_of(other.id)->cells) {
      const uint32_t stack = job.users_stack(cell);
      const Work work = std::max(job.facts.work(cell.stack), job.facts.work(stack));
      if (job.facts.is_loading_code(cell.stack) || (!is_self && work == Work::none)) continue;
      Activity& activity = by_path[{is_self, job.facts.path_key(stack), work}];
      if (activity.units.empty())
        activity = {is_self ? job.facts.loop_key(stack) : kOtherProcess, job.facts.line_key(stack),
                    work, none};
      spread(cell, (other.started - self.started) / format::kTickSeconds, edges, activity.units);
    }
  }
  std::vector<Activity> activities;
  for (auto& [path, activity] : by_path) {
    // A path that ran in only one window is no part of a loop, so it is kept only if it is known
    // work.
    if (std::ssize(none) - std::ranges::count(activity.units, 0) > (activity.work == Work::none))
      activities.push_back(std::move(activity));
  }
  return activities;
}

std::vector<Clock> clocks_of(const Job& job, int process) {
  constexpr size_t kMostClocks = 48;
  constexpr size_t kFewestPoints = 6;
  std::map<std::tuple<LoopKey, LineKey, double>, std::vector<const Cell*>> by_runs;
  for (const Cell& cell : job.ledger_of(process)->cells) {
    if (cell.progress.size() >= kFewestPoints && !cell.has(format::kWeighted) &&
        !job.facts.is_loading_code(cell.stack))
      by_runs[{job.facts.loop_key(cell.stack), job.facts.line_key(cell.stack), cell.acquired}]
          .push_back(&cell);
  }
  std::multimap<size_t, Clock, std::greater<>> by_stacks;
  for (const auto& [key, cells] : by_runs) {
    Clock clock = {std::get<0>(key), std::get<1>(key)};
    for (const Progress point : cells.front()->progress) {
      clock.seconds.push_back(point.tick * format::kTickSeconds);
      clock.runs.push_back(point.acquired);
    }
    by_stacks.emplace(cells.size(), std::move(clock));
    if (by_stacks.size() > kMostClocks) by_stacks.erase(std::prev(by_stacks.end()));
  }
  std::vector<Clock> clocks;
  clocks.reserve(by_stacks.size());
  for (auto& [stacks, clock] : by_stacks) clocks.push_back(std::move(clock));
  return clocks;
}

Levels effort_of(const Ledger& ledger, const std::vector<Tick>& edges) {
  constexpr double kSecondsForWait = 0.001;
  const auto effort_at = [](const Pulse& pulse) {
    return pulse.cpu_seconds + kSecondsForWait * pulse.waits;
  };
  Levels effort;
  for (const Tick edge : std::span(edges).first(edges.size() - 1)) {
    const auto after = std::ranges::upper_bound(ledger.pulses, edge, {}, &Pulse::tick);
    const Pulse before = after == ledger.pulses.begin() ? Pulse{} : after[-1];
    effort.push_back(
        after == ledger.pulses.end()
            ? effort_at(before)
            : std::lerp(effort_at(before), effort_at(*after),
                        static_cast<double>(edge - before.tick) / (after->tick - before.tick)));
  }
  return effort;
}

}  // namespace leakline
