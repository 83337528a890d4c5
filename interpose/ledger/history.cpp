#include "interpose/ledger/history.h"

#include "interpose/ledger/file.h"
#include "interpose/sys/side_stack.h"

namespace leakline::ledger {
namespace {

using format::History;
using format::Step;

constexpr std::array<uint16_t, 4> kSizesInLines = {1, 4, 12, 34};

constexpr size_t capacity(size_t lines) {
  return (lines * format::kLine - sizeof(History)) / sizeof(Step);
}
static_assert(capacity(kSizesInLines.back()) > format::kMostWindows + 2);

std::span<Step> steps_of(History& history) {
  return {format::tail_of<Step>(&history), history.count};
}

std::span<Step> steps_of(const format::Cell& cell) {
  return cell.history == 0 ? std::span<Step>() : steps_of(at<History>(cell.history));
}

// A kill half-way leaves new steps followed by old ones, all of them true floors.
void coarsen_in_place(History& history, Tick now) {
  sys::on_side_stack([&] {
    std::array<Step, capacity(kSizesInLines.back())> coarse;
    const size_t count = coarsen(steps_of(history), now, coarse.data());
    if (count >= history.count) return;
    std::copy_n(coarse.begin(), count, steps_of(history).begin());
    atomically(history.count).store(count, kRelease);
  });
}

void move_to_larger(format::Cell& cell) {
  const uint16_t lines = cell.history == 0 ? 0 : at<History>(cell.history).head.lines;
  const auto* larger = std::ranges::upper_bound(kSizesInLines, lines);
  const Ref ref = larger == kSizesInLines.end() ? 0 : claim(*larger * format::kLine);
  if (ref == 0) return;
  if (cell.history != 0) {
    const std::span<Step> steps = steps_of(at<History>(cell.history));
    at<History>(ref).count = steps.size();
    std::ranges::copy(steps, steps_of(at<History>(ref)).begin());
  }
  at<History>(ref).step_bytes = sizeof(Step);
  commit(ref, format::Type::history);
  atomically(cell.history).store(ref, kRelease);  // pairs with a reader in another process
}

// Null if there is no room for another step.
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

// A last step that only tells of acquisitions is moved on, until their count has grown by this
// factor. So there are few such steps, and the last tells when the cell last acquired.
bool can_move_last(std::span<const Step> steps) {
  constexpr float kFactor = 1.4F;
  if (steps.size() < 2) return false;
  const Step before = steps.end()[-2];
  return has_same_floor(steps.back(), before) && steps.back().acquired > before.acquired &&
         steps.back().acquired < kFactor * before.acquired;
}

// Only a pause that is longer than all before it gets a step at its end, which keeps those few too.
bool ends_long_pause(std::span<const Step> steps, Tick tick) {
  return steps.empty() || uint64_t{tick} + steps.front().tick > uint64_t{2} * steps.back().tick;
}

}  // namespace

Step floor_at(const format::Cell& cell, Tick tick) {
  if (tick >= cell.interval_end) {
    const Amount level = cell.local + cell.shared;
    return {tick, static_cast<float>(level.count), static_cast<float>(level.bytes)};
  }
  if (tick >= format::interval_start(cell.interval_end - 1))
    return {tick, cell.floor_count, cell.floor_bytes};
  const auto steps = steps_of(cell);
  const auto after = std::ranges::upper_bound(steps, tick, {}, &Step::tick);
  return after == steps.begin() ? Step{} : *std::prev(after);
}

bool had_a_floor(const format::Cell& cell, Tick now) {
  constexpr Tick kEmpty = UINT32_MAX;
  const Tick width = format::even_width(now);
  Tick held_since = kEmpty;
  const auto covers_an_interval = [&](Tick until) {
    return held_since != kEmpty && round_up(held_since, width) + width <= until;
  };
  for (const Step step : steps_of(cell)) {
    if (covers_an_interval(step.tick)) return true;
    held_since = step.count == 0 ? kEmpty : std::min(held_since, step.tick);
  }
  return covers_an_interval(format::interval_start(cell.interval_end - 1));
}

void add_step(format::Cell& cell, Step step, bool starts_acquiring, Tick now) {
  const auto last_step = [&]() -> Step* {
    const auto steps = steps_of(cell);
    return steps.empty() ? nullptr : &steps.back();
  };
  const Step previous = last_step() == nullptr ? Step{} : *last_step();
  if (step.acquired == previous.acquired) {
    if (has_same_floor(step, previous) &&
        !(starts_acquiring && ends_long_pause(steps_of(cell), step.tick)))
      return;
  } else if (can_move_last(steps_of(cell)) && previous.tick <= step.tick) {
    steps_of(cell).back() = step;
    return;
  }
  History* history = with_room(cell, now);
  if (history == nullptr) return;
  // Coarsening can move the last step past this one, whose level then holds from there.
  if (Step* last = last_step(); last != nullptr && last->tick >= step.tick) {
    *last = {last->tick, step.count, step.bytes, step.acquired};
    return;
  }
  format::tail_of<Step>(history)[history->count] = step;
  atomically(history->count).store(history->count + 1, kRelease);
}

}  // namespace leakline::ledger
