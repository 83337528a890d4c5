#include "interpose/ledger/cells.h"

#include "interpose/ledger/history.h"
#include "interpose/ledger/record_index.h"

namespace leakline::ledger {
namespace {

LEAKLINE_PER_PROCESS std::array<Ref, kKindCount> overflow_cells{};
LEAKLINE_PER_PROCESS std::array<std::atomic<Ref>, kKindCount> stackless_cells{};

Tick interval_end(Tick now) { return format::interval_start(now) + format::interval_width(now); }

Ref fact_of(Ref cell, format::Type type) {
  return find_child(cell, 0, type, [](Ref /*fact*/) { return true; });
}

Ref note_of(Ref cell) { return fact_of(cell, format::Type::note); }

void release_with_history(Ref ref) {
  const Ref history = at<Cell>(ref).history;
  release(ref);
  if (history != 0) release(history);
}

}  // namespace

Ref make_cell(const CellKey& key, Slot slot, Tick now) {
  const Ref ref = claim_for_cell();
  if (ref == 0) return 0;
  Cell& cell = at<Cell>(ref);
  cell.stack = key.stack;
  cell.during = key.during;
  cell.owner = slot;
  cell.interval_end = interval_end(now);
  commit(ref, format::Type::cell, static_cast<uint8_t>(key.kind), key.flags);
  return ref;
}

// Nothing may refer to a free record, even if we are killed half-way.
void release_cell(Ref ref) {
  for (const auto type : {format::Type::note, format::Type::cycle_members, format::Type::pages}) {
    while (const Ref fact = fact_of(ref, type)) {
      record_index.remove(ref, 0, fact);
      type == format::Type::pages ? release_with_history(fact) : release(fact);
    }
  }
  release_with_history(ref);
}

void attach_fact(Ref cell, Ref fact, format::Type type) {
  commit(fact, type);
  if (!record_index.add(cell, 0, fact)) note_trouble(format::kNoMemory, ENOMEM);
}

void change_pages(Ref cell, int64_t bytes, Tick now) {
  Ref ref = fact_of(cell, format::Type::pages);
  if (ref == 0 && bytes > 0 && (ref = claim(sizeof(format::Pages))) != 0) {
    at<format::Pages>(ref).stack = cell;
    at<format::Pages>(ref).interval_end = interval_end(now);
    attach_fact(cell, ref, format::Type::pages);
  }
  if (ref == 0) return;
  auto& pages = at<format::Pages>(ref);
  bytes = std::max(bytes, -amount_of(pages).bytes);
  change(pages, {bytes / static_cast<int64_t>(arch::kPage), bytes}, kNoSlot, now);
}

void make_overflow_cells() {
  for (const Kind kind : kKinds) {
    overflow_cells[index_of(kind)] = make_cell({kind, format::kOverflow}, kNoSlot, 0);
  }
}

Ref overflow_cell(Kind kind) { return overflow_cells[index_of(kind)]; }

// The loser of a race leaves an empty cell.
Ref stackless_cell(Kind kind, Tick now) {
  std::atomic<Ref>& known = stackless_cells[index_of(kind)];
  Ref ref = known.load(kAcquire);
  if (ref == 0) known.compare_exchange_strong(ref, make_cell({kind}, kNoSlot, now));
  ref = known.load(kAcquire);
  return ref != 0 ? ref : overflow_cell(kind);
}

format::Note* find_note(Ref cell) {
  const Ref ref = note_of(cell);
  return ref == 0 ? nullptr : &at<format::Note>(ref);
}

// Racing threads may each add one, which a reader merges.
format::Note* note_for(Ref cell) {
  Ref ref = note_of(cell);
  if (ref == 0) {
    ref = claim(sizeof(format::Note));
    if (ref == 0) return nullptr;
    at<format::Note>(ref).cell = cell;
    attach_fact(cell, ref, format::Type::note);
  }
  return &at<format::Note>(ref);
}

[[gnu::noinline]] void set_cause(Ref cell, Ref cause) {
  if (cell == 0 || cause == 0 || cell == cause) return;
  Ref none = 0;
  if (auto* note = note_for(cell)) atomically(note->cause).compare_exchange_strong(none, cause);
}

[[gnu::noinline]] void close_interval(Cell& cell, Tick now) {
  // If another writer is closing this cell's interval, we leave the work to it. The acquire pairs
  // with the release below.
  if (atomically(cell.closing).exchange(1, kAcquire) != 0) return;
  const Tick ended = cell.interval_end;
  if (now >= ended) {
    const Amount level = amount_of(cell);
    const format::FloorChange idle = {ended, static_cast<float>(level.count),
                                      static_cast<float>(level.bytes),
                                      static_cast<float>(atomically(cell.acquired).load(kRelaxed))};
    add_floor_change(cell,
                     {format::interval_start(ended - 1), cell.floor_count, cell.floor_bytes,
                      cell.acquired_before},
                     idle.acquired != cell.acquired_before, now);
    cell.acquired_before = idle.acquired;
    if (ended < format::interval_start(now)) add_floor_change(cell, idle, false, now);
    atomically(cell.interval_end).store(interval_end(now), kRelaxed);
    atomically(cell.floor_count).store(idle.count, kRelaxed);
    atomically(cell.floor_bytes).store(idle.bytes, kRelaxed);
  }
  atomically(cell.closing).store(0, kRelease);
}

}  // namespace leakline::ledger
