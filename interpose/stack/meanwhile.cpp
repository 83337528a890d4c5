#include "interpose/stack/meanwhile.h"

#include "interpose/format/hash.h"
#include "interpose/tables/intern_index.h"

namespace leakline::stack::meanwhile {

LEAKLINE_PER_PROCESS std::atomic<uint64_t> latest = 0;

namespace {

// A library's thread gets separate cells for each place in the user's code, so places are limited.
constexpr int kMostPlaces = 4096;

LEAKLINE_PER_PROCESS InternIndex cells_by_place;
LEAKLINE_PER_PROCESS std::atomic<int> place_count = 0;
LEAKLINE_PER_PROCESS std::atomic<bool> asked = false;

// `find_cell` is called only for a new place.
template <class FindCell>
format::Ref cell_of_place(uint64_t place, FindCell find_cell) {
  const uint64_t key = hash_of(place % (1U << 31));
  if (const auto known = static_cast<format::Ref>(cells_by_place.find(key))) return known;
  const format::Ref cell = place_count.load(kRelaxed) < kMostPlaces ? find_cell() : 0;
  if (cell == 0 || ledger::load_head(cell).type != format::Type::cell) return 0;
  place_count.fetch_add(1, kRelaxed);
  atomically(ledger::at<ledger::Cell>(cell).head.cell.in_snapshot).store(1, kRelaxed);
  cells_by_place.insert(key, cell);
  return cell;
}

// Reads the main thread's current Python frames. While that thread waits it records nothing, so its
// last recorded stack may be out of date.
format::Ref glance_at_main_thread(Capture& capture, format::Tick now) {
  RuntimeFrames& thread = capture.thread;
  if (thread.native.crossed_signal()) return 0;
  const Muted muted;
  const uint64_t place = runtime_of(Language::python).borrow_main_frames(thread);
  if (place == 0) return 0;
  const bool folded = std::exchange(thread.folds_import, true);  // leaves our native frames out
  const format::Ref cell = cell_of_place(place, [&]() -> format::Ref {
    const auto stack = capture.last_stack.replace(thread, 0, capture.tree);
    const format::Ref made =
        stack ? capture.tree.cell_for({Kind::heap, 0, *stack, 0}, now).cell : 0;
    return made == ledger::overflow_cell(Kind::heap) ? 0 : made;
  });
  thread.folds_import = folded;
  thread.count = 0;
  return cell;
}

}  // namespace

format::Ref ask(Capture& capture, Languages runtimes, format::Tick now) {
  if (!asked.load(kRelaxed)) asked.store(true, kRelaxed);
  const uint64_t word = works_for != 0 ? works_for : latest.load(kAcquire);
  if (word == 0) return 0;
  if (works_for == 0 && runtimes == bit_of(Language::python) && (word >> 32 & 1) != 0) {
    auto& last = capture.last_glance;
    if (last.cell == 0 || last.tick != now) last = {now, glance_at_main_thread(capture, now)};
    if (last.cell != 0) return last.cell;
  }
  return cell_of_place(word >> 33, [&] { return static_cast<format::Ref>(word); });
}

bool was_asked() { return asked.exchange(false, kRelaxed); }

}  // namespace leakline::stack::meanwhile
