#include "report/analyze/memory/spike.h"

#include <cmath>

#include "report/analyze/job/process_state.h"
#include "report/analyze/memory/post_mortem.h"
#include "report/analyze/timeline/holdings.h"
#include "report/analyze/timeline/moments.h"

namespace leakline {
namespace {

constexpr double kSmallestSpike = 32 << 20;

// The most that the heap held up to `tick`, since the one before.
struct Height {
  Tick tick;
  double bytes;
};

std::vector<Height> heights_of(const Job& job, int process, bool died) {
  const Ledger& ledger = *job.ledger_of(process);
  std::vector<Height> heights;
  for (const Pulse& pulse : ledger.pulses) {
    if (pulse.tick <= job.states[process].end + 1)
      heights.push_back({pulse.tick, std::max(pulse.most_heap, pulse.bytes[index_of(Kind::heap)])});
  }
  if (!died) return heights;
  int64_t at_death = 0;
  for (const Cell& cell : ledger.cells) at_death += cell.kind == Kind::heap ? cell.amount.bytes : 0;
  heights.push_back({ledger.last_event + 1, static_cast<double>(at_death)});
  return heights;
}

bool towers_over(double spike, double usual) {
  return spike - usual >= std::max(kSmallestSpike, usual / 2);
}

}  // namespace

std::optional<Explanation> find_spike(const Job& job, int process) {
  const Ledger& ledger = *job.ledger_of(process);
  const bool died = job.tree.processes[process].state == State::killed && !job.selection.at;
  const std::vector<Height> heights = heights_of(job, process, died);
  if (heights.size() < 2) return std::nullopt;
  const auto top = std::ranges::max_element(heights, {}, &Height::bytes);
  if (ended_by_refusal(job, process) && ledger.refusal->limit != Limit::gpu_memory &&
      towers_over(top->bytes + static_cast<double>(ledger.refusal->bytes), top->bytes)) {
    return Explanation{.process = process,
                       .cause = Cause::spike,
                       .bytes = ledger.refusal->bytes,
                       .site = static_cast<int>(*job.site_at(process, ledger.refusal->cell))};
  }

  auto first = top;
  auto end = top + 1;
  while (first != heights.begin() && !towers_over(top->bytes, first[-1].bytes)) --first;
  while (end != heights.end() && !towers_over(top->bytes, end->bytes)) ++end;
  const bool died_there = died && end == heights.end();
  if (first == heights.begin() || (end == heights.end() && !died)) return std::nullopt;
  double usual = 0;
  for (auto other = heights.begin(); other != heights.end(); ++other)
    usual = other < first || other >= end ? std::max(usual, other->bytes) : usual;
  const Tick before = first[-1].tick;
  const Tick life = job.states[process].end;
  // A spike must come well after start-up, or it is only the loading of data. It must also show in
  // resident memory, since blocks that were never touched take none.
  const double resident_rise =
      job.memory.peak_of(process).value - job.memory.reading_at(process, before).resident();
  if (!towers_over(top->bytes, usual) || end[-1].tick - first->tick > life / 5 ||
      (!died_there &&
       (before < end_of_start_up(job, process) + life / 10 || resident_rise < kSmallestSpike / 2)))
    return std::nullopt;

  LineTotals lines(job);
  for (size_t index = 0; index < ledger.cells.size(); ++index) {
    const Cell& cell = ledger.cells[index];
    if (cell.kind == Kind::heap)
      lines.add(job.site_of[process][index],
                (died_there ? cell.amount : cell.at_peak) - floor_at(cell.floor, before));
  }
  const std::vector<Holding> largest = lines.largest(1);
  if (largest.empty() ||
      static_cast<double>(largest.front().amount.bytes) < (top->bytes - usual) / 3)
    return std::nullopt;
  return Explanation{.process = process,
                     .cause = Cause::spike,
                     .bytes = largest.front().amount.bytes,
                     .site = largest.front().site};
}

}  // namespace leakline
