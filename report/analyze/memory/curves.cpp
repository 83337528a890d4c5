#include "report/analyze/memory/curves.h"

#include <cmath>

#include "report/analyze/job/process_state.h"
#include "report/analyze/timeline/holdings.h"

namespace leakline {
namespace {

constexpr int kPoints = 128;

struct ProcessTotals {
  Totals all{};
  Amount segments_made;
};

// A recent pulse is preferred, since it counts short-lived blocks too. A waiting process takes no
// pulses, but its floors are then exact.
ProcessTotals totals_of(const Ledger& ledger, Tick tick) {
  const Pulse* pulse = pulse_at(ledger, tick);
  const bool is_fresh = pulse != nullptr && pulse->tick <= tick &&
                        tick - pulse->tick <= std::max<Tick>(6, ledger.last_event / 32);
  ProcessTotals totals;
  for (size_t kind = 0; is_fresh && kind < kKindCount; ++kind)
    totals.all[kind] = {std::llround(pulse->counts[kind]), std::llround(pulse->bytes[kind])};
  for (const Cell& cell : ledger.cells) {
    if ((cell.flags & format::kCreates) != 0) totals.segments_made += floor_at(cell.floor, tick);
    if (!is_fresh) totals.all[index_of(cell.kind)] += floor_at(cell.floor, tick);
  }
  return totals;
}

void raise_to(Amount& most, Amount amount) { most = larger_halves(most, amount); }

// With `at_its_most`, that process counts with the most that it ever held.
Totals job_totals_at(const Job& job, double seconds, std::optional<int> at_its_most = {}) {
  Totals sum{};
  Amount made;
  Amount most_held_by_one;
  for (int process = 0; process < std::ssize(job.states); ++process) {
    const Ledger* ledger = job.ledger_of(process);
    if (ledger == nullptr || job.tree.processes[process].is_left_out ||
        !job.memory.is_alive(process, seconds))
      continue;
    ProcessTotals totals = totals_of(*ledger, job.memory.tick_of(process, seconds));
    if (process == at_its_most) totals.all = ledger->most;
    add_totals(sum, totals.all);
    made += totals.segments_made;
    raise_to(most_held_by_one, totals.all[index_of(Kind::shm)]);
  }
  for (const HeldSegment& held : job.segments) {
    if (held.segment.named && held.maker && held.made <= seconds &&
        !job.memory.is_alive(held.maker->first, seconds))
      made += {1, held.segment.bytes};
  }
  // Processes hold the same segments, so the sum would count them several times.
  raise_to(made, most_held_by_one);
  sum[index_of(Kind::shm)] = made;
  return sum;
}

// The curves miss a peak that came and went between two of their points. Each process has recorded
// its own peak, so `most` is raised by those.
void add_brief_peaks(const Job& job, Kind kind, Amount& most) {
  constexpr size_t kMostCandidates = 16;
  std::multimap<int64_t, int, std::greater<>> candidates;
  for (int process = 0; process < std::ssize(job.states); ++process) {
    if (const Ledger* ledger = job.ledger_of(process))
      candidates.emplace(weight_of(kind, ledger->most[index_of(kind)]), process);
  }
  while (candidates.size() > kMostCandidates) candidates.erase(std::prev(candidates.end()));
  for (const auto& [weight, process] : candidates) {
    const Tick tick = job.ledger_of(process)->most_tick[index_of(kind)];
    if (weight > 0 && tick <= job.states[process].end)
      raise_to(most,
               job_totals_at(job, job.memory.seconds_of(process, tick), process)[index_of(kind)]);
  }
}

void add_point(const Job& job, double seconds, Share& share) {
  Totals sum{};
  double resident = 0;
  for (const int process : share.processes) {
    if (!job.memory.is_alive(process, seconds)) continue;
    const Tick tick = job.memory.tick_of(process, seconds);
    const Totals totals = totals_of(*job.ledger_of(process), tick).all;
    for (const Kind kind : kKinds) {
      const size_t index = index_of(kind);
      kind == Kind::shm ? raise_to(sum[index], totals[index]) : void(sum[index] += totals[index]);
    }
    resident += job.memory.reading_at(process, tick).resident();
  }
  share.resident.push_back({seconds, resident});
  for (const Kind kind : kKinds)
    share.kinds[index_of(kind)].push_back(
        {seconds, static_cast<double>(weight_of(kind, sum[index_of(kind)]))});
}

}  // namespace

void draw_shares(const Job& job, Report& report) {
  constexpr size_t kMostOfEach = 32;
  std::multimap<std::pair<bool, double>, int, std::greater<>> by_interest;
  std::map<int, std::vector<int>> by_rank;
  for (const Process& process : job.tree.processes) {
    if (job.ledger_of(process.id) == nullptr) continue;
    const bool leaks = std::ranges::any_of(report.findings, [&](const Finding& finding) {
      return std::ranges::binary_search(finding.processes, process.id);
    });
    const double life = process.ended - process.started;
    if (life >= job.seconds / kPoints)
      by_interest.emplace(std::pair(leaks, job.memory.peak_of(process.id).value * life),
                          process.id);
    if (process.rank && (by_rank.size() < kMostOfEach || by_rank.contains(*process.rank)))
      by_rank[*process.rank].push_back(process.id);
  }
  for (const auto& [interest, process] : by_interest) {
    if (report.shares.size() < kMostOfEach) report.shares.push_back({{process}});
  }
  std::ranges::sort(report.shares, {}, &Share::processes);
  for (auto& [rank, processes] : by_rank) report.shares.push_back({std::move(processes), rank});
  for (Share& share : report.shares) {
    for (int point = 0; point <= kPoints; ++point)
      add_point(job, job.seconds * point / kPoints, share);
  }
}

void draw_curves(const Job& job, Report& report) {
  for (int point = 0; point <= kPoints; ++point) {
    const double seconds = job.seconds * point / kPoints;
    const Totals totals = job_totals_at(job, seconds);
    for (size_t kind = 0; kind < kKindCount; ++kind) {
      report.curves[kind].count.push_back({seconds, static_cast<double>(totals[kind].count)});
      report.curves[kind].bytes.push_back({seconds, static_cast<double>(totals[kind].bytes)});
      raise_to(report.most[kind], totals[kind]);
    }
  }
  for (const Kind kind : kKinds) add_brief_peaks(job, kind, report.most[index_of(kind)]);
  for (Process& process : report.processes) {
    for (const Reading& reading : job.memory.readings_of(process.id))
      process.resident.push_back(
          {process.started + reading.tick * format::kTickSeconds, reading.resident()});
    process.peak_bytes = std::llround(job.memory.peak_of(process.id).value);
    for (size_t kind = 0; kind < kKindCount && !job.selection.since; ++kind)
      raise_to(report.most[kind], process.totals[kind]);
  }
}

}  // namespace leakline
