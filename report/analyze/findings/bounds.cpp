#include "report/analyze/findings/bounds.h"

#include "report/model/limits.h"

namespace leakline {
namespace {

// What all the bounded holders have yet to take, in the unit of that limit.
double still_to_come(const std::vector<Evidence>& all, Limit limit) {
  double sum = 0;
  for (const Evidence& evidence : all) {
    const Amount more = evidence.when_full - evidence.amount;
    for (const auto [its_limit, per_unit] : row_of(evidence.kind).uses_up) {
      if (its_limit == limit)
        sum += per_unit *
               std::max(static_cast<double>(row_of(limit).in_bytes ? more.bytes : more.count), 0.0);
    }
  }
  return sum;
}

bool will_fit(const Job& job, const std::vector<Evidence>& all, const Evidence& evidence) {
  const Ledger& ledger = *job.ledger_of(*evidence.processes.begin());
  return std::ranges::all_of(row_of(evidence.kind).uses_up, [&](const auto& use) {
    const int64_t room = ledger.room_for(use.limit, job.sites[evidence.sites.front()].device);
    return room <= 0 || still_to_come(row_of(use.limit).is_shared ? all : std::vector{evidence},
                                      use.limit) <= static_cast<double>(room);
  });
}

}  // namespace

// A keeper that is only probable is believed if it stays small. Should that be wrong, the line
// outgrows the bound and is a finding again.
Bound bound_of(const Job& job, const std::vector<Evidence>& all, const Evidence& evidence) {
  const bool stays_small =
      evidence.kind == Kind::heap && evidence.when_full.bytes > 0 &&
      static_cast<double>(evidence.when_full.bytes) < kLarge * Thresholds{}.bytes;
  if (!evidence.keeper || !evidence.keeper->bound || !(evidence.keeper->certain || stays_small))
    return Bound::unknown;
  return will_fit(job, all, evidence) ? Bound::fits : Bound::too_high;
}

}  // namespace leakline
