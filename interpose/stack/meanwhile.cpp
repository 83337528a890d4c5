#include "interpose/stack/meanwhile.h"

#include "interpose/format/hash.h"
#include "interpose/tables/intern_index.h"

namespace leakline::stack::meanwhile {

LEAKLINE_PER_PROCESS std::atomic<uint64_t> latest = 0;

namespace {

// Each place multiplies the cells of the libraries' threads.
constexpr int kMostPlaces = 4096;

LEAKLINE_PER_PROCESS InternIndex cells_by_place;
LEAKLINE_PER_PROCESS std::atomic<int> place_count = 0;
LEAKLINE_PER_PROCESS std::atomic<bool> asked = false;

}  // namespace

format::Ref ask() {
  if (!asked.load(kRelaxed)) asked.store(true, kRelaxed);
  const uint64_t word = latest.load(kAcquire);
  const auto cell = static_cast<format::Ref>(word);
  if (cell == 0) return 0;
  const uint64_t key = hash_of(word >> 32);
  if (const auto known = static_cast<format::Ref>(cells_by_place.find(key))) return known;
  if (place_count.load(kRelaxed) >= kMostPlaces ||
      ledger::load_head(cell).type != format::Type::cell)
    return 0;
  place_count.fetch_add(1, kRelaxed);
  atomically(ledger::at<ledger::Cell>(cell).head.cell.in_snapshot).store(1, kRelaxed);
  cells_by_place.insert(key, cell);
  return cell;
}

bool was_asked() { return asked.exchange(false, kRelaxed); }

}  // namespace leakline::stack::meanwhile
