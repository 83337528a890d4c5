#include "report/analyze/job/process_state.h"

#include <cmath>

namespace leakline {
namespace {

Tick ticks_of(int64_t nanoseconds) {
  return static_cast<Tick>(std::min<int64_t>(nanoseconds >> format::kTickShift, INT32_MAX));
}

ProcessState latest(const Image& image) {
  ProcessState state{.included = true,
                     .running = image.running,
                     .sampled = image.ledger.has(format::kSampled),
                     .end = ticks_of(image.elapsed_ns),
                     .resources = image.ledger.resources};
  for (const Cell& cell : image.ledger.cells) state.amounts.push_back(cell.amount);
  return state;
}

ProcessState captured(const Image& image, const Snapshot& snapshot) {
  ProcessState state{.included = true,
                     .running = (snapshot.header.flags & format::kWasRunning) != 0,
                     .sampled = (snapshot.header.traits & format::kSampled) != 0,
                     .end = ticks_of(snapshot.header.elapsed_ns),
                     .resources = snapshot.resources};
  for (const Cell& cell : image.ledger.cells) {
    const auto found = snapshot.amounts.find(cell.ref);
    state.amounts.push_back(found == snapshot.amounts.end() ? Amount{} : found->second);
  }
  return state;
}

bool is_live_descriptor(const Resource& resource) {
  return resource.role == format::Role::descriptor && resource.has(format::kLive);
}

// exec hands descriptors, children and what they hold to the new program. A descriptor stays at
// the site that opened it for as long as that program still has it.
void hand_over(const Ledger& ledger, ProcessState& old, const ProcessState& successor) {
  std::set<int64_t> kept;
  for (const Resource& resource : successor.resources) {
    if (is_live_descriptor(resource) && resource.cell == 0) kept.insert(resource.number);
  }
  for (Resource& resource : old.resources) {
    if (resource.role == format::Role::segment)
      resource.flags &= ~(format::kOpen | format::kMapped);
    if (!is_live_descriptor(resource) || kept.contains(resource.number)) continue;
    resource.flags = 0;
    if (const Cell* cell = ledger.cell(resource.cell))
      old.amounts[cell - ledger.cells.data()] += -Amount{1, resource.bytes};
  }
  for (size_t index = 0; index < ledger.cells.size(); ++index) {
    if (ledger.cells[index].kind == Kind::child) old.amounts[index] = {};
  }
}

// Empties the state of a process that has ended. Only the names that it gave to shared memory stay,
// and what it handed over by exec.
void hold_nothing(const Ledger& ledger, bool was_replaced, ProcessState& state) {
  for (size_t index = 0; index < state.amounts.size(); ++index) {
    if (!was_replaced || ledger.cells[index].kind != Kind::fd) state.amounts[index] = {};
  }
  std::erase_if(state.resources, [&](Resource& resource) {
    resource.flags &= ~(format::kOpen | format::kMapped);
    return resource.role != format::Role::segment && resource.role != format::Role::unlinked &&
           !(was_replaced && is_live_descriptor(resource));
  });
}

}  // namespace

Amount floor_at(const std::vector<FloorChange>& steps, Tick tick) {
  const auto after = std::ranges::upper_bound(steps, tick, {}, &FloorChange::tick);
  if (after == steps.begin()) return {};
  return {static_cast<int64_t>(after[-1].count), static_cast<int64_t>(after[-1].bytes)};
}

ProcessState state_at_tick(const ProcessTree& tree, const JobMemory& memory, int process,
                           Tick tick) {
  const Image& image = *tree.images[process];
  const Ledger& ledger = image.ledger;
  ProcessState state = latest(image);
  const bool is_final = tick + 1 >= ledger.last_event && !ledger.has(format::kExited);
  const auto resident_at = [&](Tick when) { return memory.reading_at(process, when).resident(); };
  // A reading of the same tick may be from just before the peak, or from after its release.
  const auto at_its_peak = [&] {
    const auto saver = std::ranges::find(ledger.pulses, ledger.peak_tick, &Pulse::tick);
    if (saver != ledger.pulses.end()) return saver->resident();
    return std::max(resident_at(ledger.peak_tick), resident_at(ledger.peak_tick - 1));
  };
  const bool is_like_its_peak =
      ledger.peak_tick != 0 && std::abs(resident_at(tick) / at_its_peak() - 1) < 0.05;
  state.running = true;
  state.end = std::min(state.end, tick);
  state.resources.clear();
  if (is_final) return state;
  // Floors leave out whatever lived for less than an interval.
  state.sampled = state.sampled || !is_like_its_peak;
  for (size_t index = 0; index < ledger.cells.size(); ++index) {
    const Cell& cell = ledger.cells[index];
    state.amounts[index] =
        is_like_its_peak && weighed_in_bytes(cell.kind) ? cell.at_peak : floor_at(cell.floor, tick);
  }
  return state;
}

std::vector<ProcessState> states_at_peak(const ProcessTree& tree, const JobMemory& memory) {
  const double seconds = memory.peak().seconds;
  std::vector<ProcessState> states(tree.images.size());
  for (int process = 0; process < std::ssize(states); ++process) {
    if (tree.images[process] != nullptr && memory.is_alive(process, seconds))
      states[process] = state_at_tick(tree, memory, process, memory.tick_of(process, seconds));
  }
  return states;
}

bool lasted_to_the_end(const Process& process, double job_seconds) {
  const double last_stretch = std::max(1.5, job_seconds / 10);
  return process.state != State::replaced && process.ended >= job_seconds - last_stretch &&
         (!process.parent ||
          process.ended - process.started >= std::clamp(job_seconds / 2, 0.25, last_stretch));
}

void forget_the_dead(const ProcessTree& tree, std::vector<ProcessState>& before,
                     std::vector<ProcessState>& now, double seconds) {
  const bool job_has_ended = std::ranges::none_of(now, &ProcessState::running);
  for (const Process& process : tree.processes) {
    if (!now[process.id].included) continue;
    const Ledger& ledger = tree.images[process.id]->ledger;
    const bool was_replaced = process.state == State::replaced;
    const bool had_ended = before[process.id].included && !before[process.id].running;
    if (had_ended) hold_nothing(ledger, was_replaced, before[process.id]);
    const bool ended_with_the_job =
        job_has_ended && !had_ended && lasted_to_the_end(process, seconds);
    if (!now[process.id].running && !ended_with_the_job)
      hold_nothing(ledger, was_replaced, now[process.id]);
  }
}

std::vector<ProcessState> states_at(const ProcessTree& tree,
                                    std::optional<Snapshot> Image::*snapshot) {
  std::vector<ProcessState> states;
  for (const Image* image : tree.images) {
    const bool present = image != nullptr && (snapshot == nullptr || image->*snapshot);
    states.push_back(!present              ? ProcessState{}
                     : snapshot == nullptr ? latest(*image)
                                           : captured(*image, *(image->*snapshot)));
  }
  // Latest first, so that a chain of execs passes its answer back.
  for (size_t id = states.size(); id-- > 0;) {
    const std::optional<int> old = tree.processes[id].replaces;
    if (!old || !states[*old].included) continue;
    const Image& image = *tree.images[*old];
    if (snapshot == nullptr || ((image.*snapshot)->header.flags & format::kWasRunning) == 0)
      hand_over(image.ledger, states[*old], states[id]);
  }
  return states;
}

}  // namespace leakline
