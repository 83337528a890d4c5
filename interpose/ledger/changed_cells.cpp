#include "interpose/ledger/changed_cells.h"

#include "interpose/tables/sparse_array.h"

namespace leakline::ledger::changed_cells {
namespace {

constexpr Ref kBits = 64;

// A bit for each line of the ledger.
LEAKLINE_PER_PROCESS SparseArray<std::atomic<uint64_t>, 20, 9, 6> words;

}  // namespace

LEAKLINE_PER_PROCESS std::atomic<bool> are_tracked = false;

void start_tracking() {
  are_tracked.store(true);
  for_each_record([](Ref ref, format::Head head) {
    if (head.type == format::Type::cell) add(ref);
  });
}

void add(Ref cell) {
  // Whoever takes the bit then sees the change.
  if (auto* word = words.make(cell / kBits)) word->fetch_or(uint64_t{1} << cell % kBits, kRelease);
}

Ref take_next(Ref cell) {
  const Ref end = atomically(header().used).load(kRelaxed);
  for (Ref from = cell + 1; from < end; from = (from / kBits + 1) * kBits) {
    auto* word = words.find(from / kBits);
    const uint64_t later = word == nullptr ? 0 : word->load(kRelaxed) >> from % kBits;
    if (later == 0) continue;
    const Ref found = from + std::countr_zero(later);
    word->fetch_and(~(uint64_t{1} << found % kBits), kAcquire);
    return found;
  }
  return 0;
}

}  // namespace leakline::ledger::changed_cells
