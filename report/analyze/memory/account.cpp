#include "report/analyze/memory/account.h"

#include <cmath>

#include "report/analyze/job/process_state.h"
#include "report/analyze/timeline/holdings.h"
#include "report/analyze/timeline/moments.h"
#include "report/analyze/timeline/pools.h"

namespace leakline {
namespace {

constexpr size_t kPartsShown = 3;

// Takes the difference between two moments.
class Account {
 public:
  // The arenas of Python's small objects go to the line that the findings have for them.
  Account(const Job& job, const Leaks& leaks) : job_(job), lines_(job) {
    for (const Evidence& evidence : leaks.evidence) {
      if (evidence.is_in_arenas && evidence.decision.outcome >= Outcome::undecided)
        fills_arenas_.try_emplace(*evidence.processes.begin(), evidence.sites.front());
    }
  }

  void add_moment(double seconds, int sign) {
    std::optional<int> most_sharing;
    const auto shared_by = [&](int process) {
      return job_.memory.reading_at(process, job_.memory.tick_of(process, seconds)).shared;
    };
    for (int process = 0; process < std::ssize(job_.states); ++process) {
      if (job_.ledger_of(process) == nullptr || !job_.memory.is_alive(process, seconds)) continue;
      add_process(process, job_.memory.tick_of(process, seconds), sign);
      if (!most_sharing || shared_by(process) > shared_by(*most_sharing)) most_sharing = process;
    }
    by_files_ += sign * std::llround(std::exchange(most_file_, 0));
    if (most_sharing)
      add_segments(*most_sharing, job_.memory.tick_of(*most_sharing, seconds), sign);
  }

  void settle(Memory& memory) const {
    for (const auto& [binary, bytes] : pools_) {
      memory.by_pools += bytes;
      if (bytes >= 1 << 20) memory.pools.emplace_back(binary, bytes);
    }
    std::ranges::stable_sort(memory.pools, std::greater(),
                             [](const auto& pool) { return pool.second; });
    memory.pools.resize(std::min(memory.pools.size(), kPartsShown));
    memory.by_allocator = by_allocator_;
    memory.by_files = by_files_;
    memory.by_tracer = by_tracer_;
    // A block that was asked for a moment ago may not be resident yet.
    const int64_t left =
        memory.end - memory.start - memory.by_pools - by_allocator_ - by_files_ - by_tracer_;
    memory.by_lines = std::min(by_lines_, std::max<int64_t>(left, 0));
    memory.rest = left - memory.by_lines;
    memory.lines = lines_.largest(kPartsShown);
    for (Holding& line : memory.lines)
      line.amount.bytes = std::min(line.amount.bytes, memory.by_lines);
    std::erase_if(memory.lines, [](const Holding& line) { return line.amount.bytes < 1 << 20; });
  }

 private:
  // A floor is already low in the interval in which the teardown begins.
  [[nodiscard]] Teardown up_to(int process, Tick tick) const {
    return {std::min(teardown_of(job_, process).from, tick), tick};
  }

  void add_to_line(int process, const Cell& cell, int64_t bytes) {
    by_lines_ += bytes;
    const auto filler =
        cell.has(format::kArena) ? fills_arenas_.find(process) : fills_arenas_.end();
    lines_.add(filler != fills_arenas_.end() ? filler->second : *job_.site_at(process, cell.ref),
               {0, bytes});
  }

  void add_process(int process, Tick tick, int sign) {
    const Ledger& ledger = *job_.ledger_of(process);
    std::map<const Cell*, std::string> pool_of;
    std::string runtime;
    for (const LibraryMappings& pool : pools_of(job_, process)) {
      for (const Cell* cell : pool.cells) pool_of[cell] = pool.mapper.binary;
      if (pool.mapper.owner == Mapper::Owner::runtime) runtime = pool.mapper.binary;
    }
    const bool is_final = tick + 1 >= ledger.last_event && !ledger.has(format::kExited);
    const Teardown lately = up_to(process, tick);
    int64_t tracked = 0;
    for (const Cell& cell : ledger.cells) {
      const int64_t bytes =
          resident_part(ledger, cell, is_final ? cell.amount : held_before(lately, cell.floor),
                        is_final ? INT32_MAX : tick);
      // A runtime's objects lie in its mappings, and move from there to their lines.
      if (is_collected(cell.pool()) && !runtime.empty()) {
        pools_[runtime] -= sign * bytes;
      } else {
        tracked += bytes;
      }
      pool_of.contains(&cell) ? void(pools_[pool_of[&cell]] += sign * bytes)
                              : add_to_line(process, cell, sign * bytes);
    }
    for (const auto& [pool, bytes] :
         unused_in_pools(ledger, [&](const std::vector<FloorChange>& steps) {
           return is_final ? floor_at(steps, INT32_MAX) : held_before(lately, steps);
         })) {
      tracked += bytes;
      pools_[std::string(name_of(pool))] += sign * bytes;
    }
    if (const Pulse* pulse = pulse_at(ledger, tick)) {
      const double beyond = job_.memory.reading_at(process, tick).anonymous - pulse->inherited -
                            pulse->own_anonymous - static_cast<double>(tracked);
      by_allocator_ += sign * std::llround(std::clamp<double>(beyond, 0, pulse->allocator_free));
      by_tracer_ += sign * std::llround(pulse->own_anonymous + pulse->own_ledger);
      most_file_ =
          std::max(most_file_, job_.memory.reading_at(process, tick).file - pulse->own_ledger);
    }
  }

  // Processes mostly share the same segments, so those of the one with the most stand for all.
  void add_segments(int process, Tick tick, int sign) {
    const Ledger& ledger = *job_.ledger_of(process);
    auto left = static_cast<int64_t>(job_.memory.reading_at(process, tick).shared);
    const Teardown lately = up_to(process, tick);
    for (const Cell& cell : ledger.cells) {
      const int64_t bytes =
          cell.kind == Kind::shm ? std::min(held_before(lately, cell.floor).bytes, left) : 0;
      left -= bytes;
      add_to_line(process, cell, sign * bytes);
    }
  }

  const Job& job_;
  LineTotals lines_;
  std::map<int, SiteId> fills_arenas_;  // by process
  std::map<std::string, int64_t> pools_;
  int64_t by_lines_ = 0;
  int64_t by_allocator_ = 0;
  int64_t by_files_ = 0;
  int64_t by_tracer_ = 0;
  float most_file_ = 0;  // processes mostly map the same files
};

std::vector<Point> memory_curve(const Job& job, Point peak) {
  constexpr int kPoints = 128;
  std::vector<Point> curve = {{0, 0}};
  for (int point = 1; point <= kPoints; ++point) {
    const double seconds = job.seconds * point / kPoints;
    if (peak.seconds > job.seconds * (point - 1) / kPoints && peak.seconds <= seconds)
      curve.push_back(peak);
    if (seconds != peak.seconds && job.memory.was_measured_near(seconds))
      curve.push_back({seconds, job.memory.at(seconds)});
  }
  return curve;
}

}  // namespace

Memory account_for_memory(const Job& job, const Leaks& leaks) {
  Memory memory;
  const Point peak = job.memory.peak();
  memory.is_known = peak.value > 0;
  if (!memory.is_known) return memory;
  auto [start, end] = working_time_of(job);
  if (job.selection.since)
    start =
        std::ranges::find(job.tree.snapshots, *job.selection.since, &SnapshotMark::number)->seconds;
  memory.start = std::llround(job.memory.at(start));
  memory.end = std::llround(job.selection.at_peak ? peak.value : job.memory.at(end));
  memory.peak =
      std::max({memory.start, memory.end, static_cast<int64_t>(std::llround(peak.value))});
  memory.has_parts = std::ranges::none_of(job.trace.images, [](const Image& image) {
    return image.ledger.has(format::kOnlyTotalMemory);
  });
  memory.peak_seconds = peak.seconds;
  memory.curve = memory_curve(job, peak);
  Account account(job, leaks);
  account.add_moment(start, -1);
  account.add_moment(end, 1);
  account.settle(memory);
  return memory;
}

}  // namespace leakline
