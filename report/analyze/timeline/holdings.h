// What lines hold in memory.
#pragma once

#include "report/analyze/job/job.h"

namespace leakline {

// How much of `amount`, which a cell of anonymous memory held at `tick`, was resident. 0 for any
// other cell, and for the segments of a hooked pool.
int64_t resident_part(const Ledger& ledger, const Cell& cell, Amount amount, Tick tick);

// What each hooked pool has resident and has not handed out. `level_of` reads a timeline at the
// moment in question.
std::map<Pool, int64_t> unused_in_pools(
    const Ledger& ledger, const std::function<Amount(const std::vector<FloorChange>&)>& level_of);

// The last pulse up to that time, or else the first. Null if there is none.
const Pulse* pulse_at(const Ledger& ledger, Tick tick);

// Adds up amounts by the line that they are blamed on.
class LineTotals {
 public:
  explicit LineTotals(const Job& job) : job_(job) {}

  void add(SiteId site, Amount amount);
  // The lines that weigh the most, if more than a twentieth of the first. Their sites are SiteIds.
  [[nodiscard]] std::vector<Holding> largest(size_t most) const;

 private:
  const Job& job_;
  std::map<LineKey, std::map<SiteId, Amount>> lines_;
};

}  // namespace leakline
