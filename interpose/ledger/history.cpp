#include "interpose/ledger/history.h"

#include "interpose/ledger/file.h"
#include "interpose/sys/side_stack.h"

namespace leakline::ledger {
namespace {

using format::FloorChange;
using format::History;

constexpr std::array<uint16_t, 4> kSizesInLines = {1, 4, 12, 34};

constexpr size_t capacity(size_t lines) {
  return (lines * format::kLine - sizeof(History)) / sizeof(FloorChange);
}
static_assert(capacity(kSizesInLines.back()) > format::kMostWindows + 2);

std::span<FloorChange> changes_of(History& history) {
  return {format::tail_of<FloorChange>(&history), history.count};
}

std::span<FloorChange> changes_of(const format::Cell& cell) {
  return cell.history == 0 ? std::span<FloorChange>() : changes_of(at<History>(cell.history));
}

// A kill half-way leaves new changes followed by old ones, all of them true floors.
void coarsen_in_place(History& history, Tick now) {
  sys::on_side_stack([&] {
    std::array<FloorChange, capacity(kSizesInLines.back())> coarse;
    const size_t count = coarsen(changes_of(history), now, coarse.data());
    if (count >= history.count) return;
    std::copy_n(coarse.begin(), count, changes_of(history).begin());
    atomically(history.count).store(count, kRelease);
  });
}

void move_to_larger(format::Cell& cell) {
  const uint16_t lines = cell.history == 0 ? 0 : at<History>(cell.history).head.lines;
  const auto* larger = std::ranges::upper_bound(kSizesInLines, lines);
  const Ref ref = larger == kSizesInLines.end() ? 0 : claim(*larger * format::kLine);
  if (ref == 0) return;
  if (cell.history != 0) {
    const std::span<FloorChange> changes = changes_of(at<History>(cell.history));
    at<History>(ref).count = changes.size();
    std::ranges::copy(changes, changes_of(at<History>(ref)).begin());
  }
  at<History>(ref).step_bytes = sizeof(FloorChange);
  commit(ref, format::Type::history);
  atomically(cell.history).store(ref, kRelease);  // pairs with a reader in another process
}

// Null if there is no room for another change.
History* with_room(format::Cell& cell, Tick now) {
  if (cell.history == 0) move_to_larger(cell);
  if (cell.history == 0) return nullptr;
  History* history = &at<History>(cell.history);
  const size_t room = capacity(history->head.lines);
  if (history->count < room) return history;
  coarsen_in_place(*history, now);
  if (history->count > room * 3 / 4) move_to_larger(cell);
  history = &at<History>(cell.history);
  return history->count < capacity(history->head.lines) ? history : nullptr;
}

// If the last FloorChange only records acquisitions, the next one overwrites it, until the count of
// acquisitions has grown by kFactor. That keeps such entries few, while the last one still tells
// when the cell last acquired.
bool can_move_last(std::span<const FloorChange> changes) {
  constexpr float kFactor = 1.4F;
  if (changes.size() < 2) return false;
  const FloorChange before = changes.end()[-2];
  return has_same_floor(changes.back(), before) && changes.back().acquired > before.acquired &&
         changes.back().acquired < kFactor * before.acquired;
}

// The end of a pause in acquisitions gets a FloorChange only if the pause was longer than the whole
// history before it. That keeps those entries few too.
bool ends_long_pause(std::span<const FloorChange> changes, Tick tick) {
  return changes.empty() ||
         uint64_t{tick} + changes.front().tick > uint64_t{2} * changes.back().tick;
}

}  // namespace

FloorChange floor_at(const format::Cell& cell, Tick tick) {
  if (tick >= cell.interval_end) {
    const Amount level = cell.local + cell.shared;
    return {tick, static_cast<float>(level.count), static_cast<float>(level.bytes)};
  }
  if (tick >= format::interval_start(cell.interval_end - 1))
    return {tick, cell.floor_count, cell.floor_bytes};
  const auto changes = changes_of(cell);
  const auto after = std::ranges::upper_bound(changes, tick, {}, &FloorChange::tick);
  return after == changes.begin() ? FloorChange{} : *std::prev(after);
}

bool had_a_floor(const format::Cell& cell, Tick now) {
  constexpr Tick kEmpty = UINT32_MAX;
  const Tick width = format::even_width(now);
  Tick held_since = kEmpty;
  const auto covers_an_interval = [&](Tick until) {
    return held_since != kEmpty && round_up(held_since, width) + width <= until;
  };
  for (const FloorChange change : changes_of(cell)) {
    if (covers_an_interval(change.tick)) return true;
    held_since = change.count == 0 ? kEmpty : std::min(held_since, change.tick);
  }
  return covers_an_interval(format::interval_start(cell.interval_end - 1));
}

void add_floor_change(format::Cell& cell, FloorChange change, bool starts_acquiring, Tick now) {
  const auto last_change = [&]() -> FloorChange* {
    const auto changes = changes_of(cell);
    return changes.empty() ? nullptr : &changes.back();
  };
  const FloorChange previous = last_change() == nullptr ? FloorChange{} : *last_change();
  if (change.acquired == previous.acquired) {
    if (has_same_floor(change, previous) &&
        !(starts_acquiring && ends_long_pause(changes_of(cell), change.tick)))
      return;
  } else if (can_move_last(changes_of(cell)) && previous.tick <= change.tick) {
    changes_of(cell).back() = change;
    return;
  }
  History* history = with_room(cell, now);
  if (history == nullptr) return;
  // Coarsening can move the last change past this one, whose level then holds from there.
  if (FloorChange* last = last_change(); last != nullptr && last->tick >= change.tick) {
    *last = {last->tick, change.count, change.bytes, change.acquired};
    return;
  }
  format::tail_of<FloorChange>(history)[history->count] = change;
  atomically(history->count).store(history->count + 1, kRelease);
}

}  // namespace leakline::ledger
