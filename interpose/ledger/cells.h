// The counters of each site and their timelines. Lock-free; may run in a signal handler.
#pragma once

#include "interpose/ledger/file.h"
#include "interpose/sys/checks.h"

namespace leakline::ledger {

using format::Cell;

// Only one thread at a time writes as a given slot. kNoSlot is anybody.
using Slot = uint16_t;
inline constexpr Slot kNoSlot = 0;

// Called once, on an empty ledger, so that there is always somewhere to count.
void make_overflow_cells();
Ref overflow_cell(Kind kind);

// Counts what was acquired by a call that we did not see.
Ref stackless_cell(Kind kind, Tick now);

struct CellKey {
  Kind kind;
  uint16_t flags = 0;
  format::NodeId stack = 0;
  Ref during = 0;
  bool operator==(const CellKey&) const = default;
};

// 0 if there is no room.
Ref make_cell(const CellKey& key, Slot slot, Tick now);
// Sets the cell free for reuse, with its history and the facts that are attached to it.
void release_cell(Ref ref);
// Commits a record that is to last as long as the cell.
void attach_fact(Ref cell, Ref fact, format::Type type);

// Adds whole pages to the cell's format::Pages. One thread at a time for each kind.
void change_pages(Ref cell, int64_t bytes, Tick now);

// Null if it has none.
format::Note* find_note(Ref cell);
// Finds or makes the cell's note. Null if there is no room.
format::Note* note_for(Ref cell);
inline bool has_flag(Cell& cell, format::CellFlag flag) {
  return (atomically(cell.head.flags).load(kRelaxed) & flag) != 0;
}
// Remembers the first cause only.
void set_cause(Ref cell, Ref cause);

inline Kind kind_of(const Cell& cell) { return static_cast<Kind>(cell.head.subtype); }

// The frees are read first, so a race cannot make the sum negative.
inline Amount amount_of(const Cell& cell) {
  const Amount shared = arch::load_whole(cell.shared);
  return shared + arch::load_whole(cell.local);
}

// Moves the floor of the interval that has ended into the history.
void close_interval(Cell& cell, Tick now);

inline void change(Cell& cell, Amount by, Slot slot, Tick now) {
  LEAKLINE_CHECK(cell.head.type == format::Type::cell || cell.head.type == format::Type::pages);
  if (now >= atomically(cell.interval_end).load(kRelaxed)) [[unlikely]]
    close_interval(cell, now);
  if (slot == cell.owner && slot != kNoSlot) [[likely]] {
    arch::add_as_only_writer(cell.local, by);
  } else {
    arch::add_atomically(cell.shared, by);
  }
  LEAKLINE_CHECK(amount_of(cell).count >= 0);
  if (by.count >= 0 && by.bytes >= 0) {
    // Nearly always one thread acquires at a cell, and a lost update only blurs a statistic.
    auto acquired = atomically(cell.acquired);
    return acquired.store(acquired.load(kRelaxed) + by.count, kRelaxed);
  }
  if (atomically(cell.floor_count).load(kRelaxed) == 0) return;
  // Racing threads may leave the floor a little high, which no verdict can notice.
  const auto lower = [](float& floor, int64_t value) {
    const auto level = static_cast<float>(value);
    if (level < atomically(floor).load(kRelaxed)) atomically(floor).store(level, kRelaxed);
  };
  const Amount left = amount_of(cell);
  lower(cell.floor_count, left.count);
  lower(cell.floor_bytes, left.bytes);
}

}  // namespace leakline::ledger
