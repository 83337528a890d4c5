#include "report/analyze/timeline/holdings.h"

#include "report/analyze/job/process_state.h"

namespace leakline {

int64_t resident_part(const Ledger& ledger, const Cell& cell, Amount amount, Tick tick) {
  if (cell.is_segment()) return 0;
  const int64_t pages = std::min(floor_at(cell.pages, tick).bytes, amount.bytes);
  if (cell.kind == Kind::heap) return amount.bytes - pages;
  if (cell.kind != Kind::mmap || (cell.flags & format::kFileBacked) != 0) return 0;
  if ((cell.flags & format::kArena) == 0 && ledger.has(format::kCountsPages)) return pages;
  return (cell.flags & format::kReserved) != 0 ? 0 : amount.bytes;
}

std::map<Pool, int64_t> unused_in_pools(
    const Ledger& ledger, const std::function<Amount(const std::vector<FloorChange>&)>& level_of) {
  std::map<Pool, int64_t> unused;
  for (const Cell& cell : ledger.cells) {
    if (cell.pool() == Pool::none || cell.pool() == Pool::python || is_collected(cell.pool()) ||
        cell.kind == Kind::gpu)
      continue;
    const int64_t pages = level_of(cell.pages).bytes;
    unused[cell.pool()] += !cell.is_segment() ? -level_of(cell.floor).bytes
                           : cell.kind == Kind::mmap
                               ? pages
                               : std::max<int64_t>(level_of(cell.uncounted).bytes - pages, 0);
  }
  for (auto& [pool, bytes] : unused) bytes = std::max<int64_t>(bytes, 0);
  return unused;
}

const Pulse* pulse_at(const Ledger& ledger, Tick tick) {
  const auto after = std::ranges::upper_bound(ledger.pulses, tick, {}, &Pulse::tick);
  return ledger.pulses.empty() ? nullptr : after == ledger.pulses.begin() ? &*after : &after[-1];
}

void LineTotals::add(SiteId site, Amount amount) {
  if (!amount.empty()) lines_[job_.facts.line_key(job_.sites[site].blamed_stack())][site] += amount;
}

std::vector<Holding> LineTotals::largest(size_t most) const {
  const auto weight = [&](SiteId site, Amount amount) {
    return weight_of(job_.sites[site].kind, amount);
  };
  std::vector<Holding> lines;
  for (const auto& [line, sites] : lines_) {
    const auto leader = std::ranges::max_element(
        sites, {}, [&](const auto& entry) { return weight(entry.first, entry.second); });
    Holding& holding = lines.emplace_back(Holding{static_cast<int>(leader->first), {}});
    for (const auto& [site, amount] : sites) holding.amount += amount;
  }
  const auto weight_of_line = [&](const Holding& line) { return weight(line.site, line.amount); };
  std::ranges::stable_sort(lines, std::greater(), weight_of_line);
  lines.resize(std::min(lines.size(), most));
  while (!lines.empty() &&
         weight_of_line(lines.back()) <= std::max<int64_t>(weight_of_line(lines.front()) / 20, 0))
    lines.pop_back();
  return lines;
}

}  // namespace leakline
