#include "report/analyze/timeline/resident.h"

#include <cmath>

#include "report/analyze/job/process_state.h"
#include "report/analyze/timeline/holdings.h"
#include "report/analyze/timeline/moments.h"

namespace leakline {
namespace {

// What a pulse has counted becomes a floor in the next interval, or in the next window once those
// have been merged.
Tick floor_tick_of(const Ledger& ledger, const Pulse& pulse, Tick end) {
  const Tick width =
      std::max(ledger.interval_width(pulse.tick), format::window_width(pulse.tick, end));
  return pulse.tick / width * width + width;
}

// Pulses can be far apart. A rise between two of them is spread over that time if it continues one
// from before, and is otherwise left as one stroke.
Levels by_window(std::span<const Pulse> pulses, const Levels& levels,
                 const std::vector<Tick>& edges) {
  Levels windows;
  for (const Tick edge : std::span(edges).subspan(1)) {
    const size_t next = std::max<size_t>(
        std::ranges::upper_bound(pulses, edge, {}, &Pulse::tick) - pulses.begin(), 1);
    double level = levels[next - 1];
    if (next >= 2 && next < levels.size() && levels[next] > level &&
        level - levels[next - 2] > (levels[next] - level) / 4)
      level = std::lerp(level, levels[next],
                        static_cast<double>(edge - pulses[next - 1].tick) /
                            (pulses[next].tick - pulses[next - 1].tick));
    windows.push_back(level);
  }
  return windows;
}

// The heap's peak in each window. A pulse has the peak since the pulse before it.
Levels most_heap_of(const Ledger& ledger, const std::vector<Tick>& edges) {
  Levels most(edges.size() - 1);
  for (const Pulse& pulse : ledger.pulses) {
    const size_t window = std::ranges::upper_bound(edges, pulse.tick) - edges.begin() - 1;
    double& its = most[std::min(window, most.size() - 1)];
    if (pulse.tick <= 2 * edges.back() - edges.end()[-2])
      its = std::max<double>(its, pulse.most_heap);
  }
  return most;
}

}  // namespace

ResidentParts resident_parts_of(const Job& job, int process, const std::vector<Tick>& edges) {
  ResidentParts parts;
  const Ledger& ledger = *job.ledger_of(process);
  if (ledger.pulses.empty() || edges.size() < 2) return parts;
  std::vector<const Cell*> paged;
  std::vector<const Cell*> objects;  // which lie in a runtime's mappings
  for (const Cell& cell : ledger.cells) {
    if (cell.kind == Kind::mmap || !cell.pages.empty()) paged.push_back(&cell);
    if (is_collected(cell.pool())) objects.push_back(&cell);
  }
  const bool has_pools = std::ranges::any_of(ledger.cells, &Cell::is_segment);
  // A runtime's shutdown touches and releases much, which no pulse can keep up with.
  const Teardown teardown = teardown_of(job, process);
  const Pulse* last = teardown.was_saved ? pulse_at(ledger, teardown.to) : &ledger.pulses.back();
  const std::span<const Pulse> pulses(
      std::min(pulse_at(ledger, end_of_start_up(job, process)), last), last + 1);
  for (const Pulse& pulse : pulses) {
    const Tick tick = floor_tick_of(ledger, pulse, edges.back());
    double heap = pulse.bytes[index_of(Kind::heap)];
    double mapped = 0;
    if (has_pools) {
      for (const auto& [pool, bytes] :
           unused_in_pools(ledger, [&](const auto& steps) { return floor_at(steps, tick); })) {
        mapped += static_cast<double>(bytes);
        parts.unused_by_pools[pool].floors.push_back(static_cast<double>(bytes));
      }
    }
    for (const Cell* cell : paged) {
      const Amount floor = floor_at(cell->floor, tick);
      const auto resident = static_cast<double>(resident_part(ledger, *cell, floor, tick));
      cell->kind == Kind::heap ? heap -= static_cast<double>(floor.bytes) - resident
                               : mapped += resident;
    }
    for (const Cell* cell : objects) heap -= static_cast<double>(floor_at(cell->floor, tick).bytes);
    // The allocator's free memory need not be resident, and neither need all of the heap.
    const double anonymous = pulse.anonymous - pulse.own_anonymous;
    const double unused = std::clamp<double>(anonymous - heap, 0, pulse.allocator_free);
    parts.whole.floors.push_back(anonymous + std::max(pulse.shared - pulse.own_ledger, 0.0F));
    parts.unused_by_allocator.floors.push_back(unused);
    parts.file_pages.floors.push_back(std::max(pulse.file - pulse.own_ledger, 0.0F));
    parts.unexplained.floors.push_back(std::max(anonymous - heap - unused - mapped, 0.0));
  }
  for (Series* part :
       {&parts.whole, &parts.unused_by_allocator, &parts.file_pages, &parts.unexplained})
    part->floors = by_window(pulses, part->floors, edges);
  for (auto& [pool, part] : parts.unused_by_pools)
    part.floors = by_window(pulses, part.floors, edges);
  parts.most_heap = most_heap_of(ledger, edges);
  return parts;
}

}  // namespace leakline
