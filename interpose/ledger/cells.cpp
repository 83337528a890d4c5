#include "interpose/ledger/cells.h"

#include "interpose/format/hash.h"
#include "interpose/ledger/child_records.h"
#include "interpose/ledger/history.h"

namespace leakline::ledger {
namespace {

// Threads beyond this many share cells, so that a site's size is bounded.
constexpr Slot kStripes = 32;

LEAKLINE_PER_PROCESS std::array<Ref, kKindCount> overflow_cells{};

Tick interval_end(Tick now) { return format::interval_start(now) + format::interval_width(now); }

Ref make_cell(Kind kind, uint16_t flags, format::NodeId stack, Slot slot, Tick now) {
  const Ref ref = claim(sizeof(Cell));
  if (ref == 0) return 0;
  Cell& cell = at<Cell>(ref);
  cell.stack = stack;
  cell.owner = slot;
  cell.interval_end = interval_end(now);
  commit(ref, format::Type::cell, static_cast<uint8_t>(kind), flags);
  return ref;
}

}  // namespace

void make_overflow_cells() {
  for (const Kind kind : kKinds) {
    overflow_cells[index_of(kind)] = make_cell(kind, format::kOverflow, 0, kNoSlot, 0);
  }
}

Ref overflow_cell(Kind kind) { return overflow_cells[index_of(kind)]; }

Ref cell_for(Kind kind, uint16_t flags, format::NodeId stack, Slot slot, Tick now) {
  const uint64_t key =
      hash_of(uint64_t{stack} << 32 | slot % kStripes << 24 | index_of(kind) << 16 | flags);
  const Ref known = find_attached(line_of(stack), key, format::Type::cell, [&](Ref ref) {
    const Cell& cell = at<Cell>(ref);
    return cell.stack == stack && kind_of(cell) == kind &&
           (load_head(ref).flags & ~format::kCollected) == flags &&
           cell.owner % kStripes == slot % kStripes;
  });
  if (known != 0) return known;
  const Ref ref = make_cell(kind, flags, stack, slot, now);
  if (ref == 0) return overflow_cell(kind);
  attach(line_of(stack), key, ref);
  return ref;
}

format::Note* note_for(Ref cell) {
  Ref ref = find_attached(cell, 0, format::Type::note, [](Ref /*note*/) { return true; });
  if (ref == 0) {
    ref = claim(sizeof(format::Note));
    if (ref == 0) return nullptr;
    at<format::Note>(ref).cell = cell;
    commit(ref, format::Type::note);
    attach(cell, 0, ref);
  }
  return &at<format::Note>(ref);
}

[[gnu::noinline]] void set_cause(Ref cell, Ref cause) {
  if (cell == 0 || cause == 0 || cell == cause) return;
  Ref none = 0;
  if (auto* note = note_for(cell)) atomically(note->cause).compare_exchange_strong(none, cause);
}

[[gnu::noinline]] void close_interval(Cell& cell, Tick now) {
  // Whoever finds it busy skips it. The acquire pairs with the release below.
  if (atomically(cell.closing).exchange(1, kAcquire) != 0) return;
  const Tick ended = cell.interval_end;
  if (now >= ended) {
    const Amount level = amount_of(cell);
    const format::Step idle = {ended, static_cast<float>(level.count),
                               static_cast<float>(level.bytes)};
    add_step(cell, {format::interval_start(ended - 1), cell.floor_count, cell.floor_bytes}, now);
    if (ended < format::interval_start(now)) add_step(cell, idle, now);
    atomically(cell.interval_end).store(interval_end(now), kRelaxed);
    atomically(cell.floor_count).store(idle.count, kRelaxed);
    atomically(cell.floor_bytes).store(idle.bytes, kRelaxed);
  }
  atomically(cell.closing).store(0, kRelease);
}

}  // namespace leakline::ledger
