#include "report/analyze/memory/resident.h"

#include <cmath>

#include "report/analyze/job/process_state.h"
#include "report/analyze/memory/holdings.h"
#include "report/analyze/memory/moments.h"
#include "report/analyze/verdicts/pools.h"

namespace leakline {

std::vector<Explanation> explain_resident_growth(const Job& job, int process) {
  // This much is worth a word even if it has stopped growing.
  constexpr double kLargeAmount = 32 << 20;
  std::vector<Explanation> explanations;
  const Ledger& ledger = *job.ledger_of(process);
  const Floors life(job, process, life_to_explain(job, process));
  if (ledger.pulses.empty() || !life.has_shape()) return explanations;
  // It is measured too seldom for a trend, and a page once copied stays so.
  const float copied = pulse_at(ledger, job.states[process].end + 1)->copied_on_write;
  if (copied >= 2 * kNotableBytes)
    explanations.push_back({process, Cause::copy_on_write, std::llround(copied)});

  std::vector<const Cell*> paged;
  for (const Cell& cell : ledger.cells) {
    if (cell.kind == Kind::mmap || !cell.pages.empty()) paged.push_back(&cell);
  }
  std::map<std::pair<Cause, Pool>, Series> parts;
  const bool has_pools = std::ranges::any_of(ledger.cells, &Cell::is_segment);
  double most_heap = 0;
  const Tick started = end_of_start_up(job, process);
  for (size_t index = 0; index < life.series(Measure::count).floors.size(); ++index) {
    const Pulse& pulse =
        *pulse_at(ledger, std::max(static_cast<Tick>(index + 1) * life.width(), started));
    double heap = pulse.bytes[index_of(Kind::heap)];
    double mapped = 0;
    // What a pulse has counted becomes a floor in the next interval.
    const Tick tick = format::interval_start(pulse.tick) + format::interval_width(pulse.tick);
    if (has_pools) {
      for (const auto& [pool, bytes] :
           unused_in_pools(ledger, [&](const auto& steps) { return floor_at(steps, tick); })) {
        mapped += static_cast<double>(bytes);
        parts[{Cause::pool_held, pool}].floors.push_back(static_cast<double>(bytes));
      }
    }
    for (const Cell* cell : paged) {
      const Amount floor = floor_at(cell->steps, tick);
      const auto resident = static_cast<double>(resident_part(ledger, *cell, floor, tick));
      cell->kind == Kind::heap ? heap -= static_cast<double>(floor.bytes) - resident
                               : mapped += resident;
    }
    // The allocator's free memory need not be resident, and neither need all of the heap.
    const double anonymous = pulse.anonymous - pulse.own_anonymous;
    const double held = std::clamp<double>(anonymous - heap, 0, pulse.allocator_free);
    most_heap = std::max(most_heap, heap);
    parts[{Cause::allocator_held, Pool::none}].floors.push_back(held);
    parts[{Cause::file_pages, Pool::none}].floors.push_back(
        std::max(pulse.file - pulse.own_ledger, 0.0F));
    parts[{Cause::unexplained, Pool::none}].floors.push_back(
        std::max(anonymous - heap - held - mapped, 0.0));
  }
  for (auto& [part, series] : parts) {
    const auto [cause, pool] = part;
    series.seconds = life.seconds();
    // Block headers, our own tables and sampling error all grow with the heap.
    const double threshold =
        std::max(kNotableBytes, cause == Cause::unexplained ? most_heap / 2 : 0);
    const auto trend = find_growth(series, threshold);
    // Held for a third of the life, since a teardown frees a lot at the very end. It may already
    // show in the last two intervals, and a pool may then return its pages.
    const auto end = series.floors.end() - 2;
    const double lasting = *std::min_element(end - std::ssize(series.floors) / 3, end);
    const double gained = lasting - series.floors.front();
    const bool is_large =
        (cause == Cause::allocator_held || cause == Cause::pool_held) && gained >= kLargeAmount;
    if (trend || is_large)
      explanations.push_back(
          {.process = process,
           .cause = cause,
           .bytes = std::llround(std::max(trend ? trend->rise : 0, is_large ? gained : 0)),
           .library = std::string(name_of(pool))});
  }
  return explanations;
}

}  // namespace leakline
