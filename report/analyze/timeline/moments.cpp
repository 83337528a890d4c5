#include "report/analyze/timeline/moments.h"

#include "report/analyze/job/process_state.h"
#include "report/analyze/timeline/floors.h"

namespace leakline {
namespace {

constexpr auto kOneSecond = static_cast<Tick>(1 / format::kTickSeconds);

// The job has started once its long-lived processes have, ranks and workers included.
double working_start_of(const Job& job) {
  double start = 0;
  for (const Process& process : job.tree.processes) {
    if (job.states[process.id].included && process.started < job.seconds / 2 &&
        process.ended - process.started > job.seconds / 2)
      start = std::max(start, job.memory.seconds_of(process.id, end_of_start_up(job, process.id)));
  }
  return start;
}

// The floor at `tick`, without the temporaries of a step that was then under way. Units count as
// temporaries if the cell took them just after a release that came after `since`, and if it has
// released at least as many in its life.
Amount kept_at(const std::vector<FloorChange>& steps, Tick since, Tick tick) {
  const auto released = [](const FloorChange& step) { return step.acquired - step.count; };
  const auto after = std::ranges::upper_bound(steps, tick, {}, &FloorChange::tick);
  for (auto next = after; next != steps.begin() && next[-1].tick >= since; --next) {
    const FloorChange before = next - 1 == steps.begin() ? FloorChange{} : next[-2];
    if (released(next[-1]) <= released(before)) continue;
    const FloorChange between_steps = std::ranges::min(next[-1], before, {}, &FloorChange::count);
    const float taken = after[-1].count - between_steps.count;
    if (taken <= 0) continue;  // The release may be only half done.
    if (taken > released(after[-1])) break;
    return {static_cast<int64_t>(between_steps.count), static_cast<int64_t>(between_steps.bytes)};
  }
  return floor_at(steps, tick);
}

// It is the whole job's memory that counts, since workers end before their parent does.
double fullest_moment_of_teardown(const Job& job, int process) {
  const Teardown teardown = teardown_of(job, process);
  if (teardown.is_one_moment()) return job.memory.seconds_of(process, INT32_MAX);
  const auto point_at = [&](Tick tick) {
    const double seconds = job.memory.seconds_of(process, tick);
    return Point{seconds, job.memory.at(seconds)};
  };
  Point fullest = point_at(teardown.from);
  for (const Reading& reading : job.memory.readings_of(process)) {
    if (reading.tick > teardown.from && reading.tick <= teardown.to)
      fullest = std::ranges::max(point_at(reading.tick), fullest, {}, &Point::value);
  }
  return fullest.seconds;
}

}  // namespace

Tick end_of_start_up(const Job& job, int process) {
  const Ledger& ledger = *job.ledger_of(process);
  const Tick life =
      std::min(job.states[process].end, ledger.teardown == 0 ? UINT32_MAX : ledger.teardown);
  const std::vector<Tick> edges = window_edges(life);
  Floors loaded(edges);
  for (const Cell& cell : ledger.cells) {
    const bool is_memory = cell.kind == Kind::heap || cell.has(format::kArena);
    if (is_memory && job.facts.is_loading_code(cell.stack)) loaded.add(cell);
  }
  const Levels floors = loaded.bytes().floors;
  // Code that is loaded after a pause is part of the work.
  const Tick pause = std::max(kOneSecond, life / 8);
  const double least = floors.empty() ? 0 : std::ranges::max(floors) / 50;
  size_t end = 0;
  for (size_t index = 1; index < floors.size() && edges[index - 1] <= edges[end] + pause; ++index) {
    if (floors[index] > floors[end] + least) end = index;
  }
  const std::vector<Reading>& readings = job.memory.readings_of(process);
  return std::max(edges[end], readings.empty() ? 0 : readings.front().tick);
}

Teardown teardown_of(const Job& job, int process) {
  const Ledger& ledger = *job.ledger_of(process);
  const ProcessState& state = job.states[process];
  // A large framework takes seconds to shut down, and that is no further work.
  const bool has_begun = ledger.teardown != 0 && ledger.teardown <= state.end &&
                         state.end - ledger.teardown < std::max(kOneSecond, ledger.teardown / 2);
  if (!has_begun && (state.running || !ledger.has(format::kExited))) return {state.end, state.end};
  constexpr Tick kUsualTicks = 24;
  const Tick to = has_begun ? ledger.teardown : state.end;
  return {to - std::min(std::max({kUsualTicks, to / 20, 2 * format::even_width(to)}), to / 6), to,
          has_begun};
}

std::vector<std::vector<Amount>> states_before_teardown(const Job& job, int process) {
  const ProcessState& state = job.states[process];
  std::vector<std::vector<Amount>> states;
  if (!state.included || state.running || job.selection.since) return states;
  const std::vector<Cell>& cells = job.ledger_of(process)->cells;
  const auto add = [&](const auto& amount_of) {
    std::ranges::transform(cells, states.emplace_back(cells.size()).begin(), amount_of);
  };
  const Teardown teardown = teardown_of(job, process);
  if (teardown.was_saved) add(&Cell::at_teardown);
  // In a shorter run the stretch would be a large part of the work.
  if (teardown.is_one_moment() || state.end < kOneSecond) return states;
  const Tick step = std::max(format::even_width(teardown.from), (teardown.to - teardown.from) / 32);
  for (Tick tick = teardown.from; tick <= teardown.to; tick += step)
    add([&](const Cell& cell) { return kept_at(cell.floor, tick - tick / 6, tick); });
  return states;
}

Amount held_before(const Teardown& teardown, const std::vector<FloorChange>& steps) {
  Amount most = floor_at(steps, teardown.from);
  for (const FloorChange& step : steps) {
    const Amount floor = {static_cast<int64_t>(step.count), static_cast<int64_t>(step.bytes)};
    if (step.tick > teardown.from && step.tick <= teardown.to &&
        std::pair(floor.bytes, floor.count) > std::pair(most.bytes, most.count))
      most = floor;
  }
  return most;
}

WorkingTime working_time_of(const Job& job) {
  if (job.selection.at_peak) {
    const double peak = job.memory.peak().seconds;
    return {std::min(working_start_of(job), peak), peak};
  }
  if (std::ranges::any_of(job.states, &ProcessState::running))
    return {working_start_of(job), job.seconds};
  // The job's work ends with that of the last of its large processes. Launchers outlive them.
  const auto ends_late = [&](const Process& process) {
    return job.states[process.id].included &&
           process.ended >= job.seconds - std::max(1.5, job.seconds / 6) &&
           (!process.parent || process.ended - process.started >= job.seconds / 4);
  };
  double largest = 0;
  for (const Process& process : job.tree.processes) {
    if (ends_late(process)) largest = std::max(largest, job.memory.peak_of(process.id).value);
  }
  std::optional<std::pair<double, int>> last;
  for (const Process& process : job.tree.processes) {
    if (!ends_late(process) || job.memory.peak_of(process.id).value < largest / 2) continue;
    const Teardown teardown = teardown_of(job, process.id);
    const Tick to = teardown.is_one_moment() ? INT32_MAX : teardown.to;
    last = std::max(last, {{job.memory.seconds_of(process.id, to), process.id}});
  }
  const double end = last ? fullest_moment_of_teardown(job, last->second) : job.seconds;
  return {std::min(working_start_of(job), end), end};
}

}  // namespace leakline
