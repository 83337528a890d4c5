#include "interpose/ledger/history.h"

#include "interpose/ledger/file.h"
#include "interpose/sys/side_stack.h"

namespace leakline::ledger {
namespace {

using format::History;
using format::Step;

constexpr std::array<uint16_t, 4> kSizesInLines = {1, 4, 12, 32};

constexpr size_t capacity(size_t lines) {
  return (lines * format::kLine - sizeof(History)) / sizeof(Step);
}
static_assert(capacity(kSizesInLines.back()) > (1 << format::kIntervalBits) + 2);

std::span<Step> steps_of(History& history) {
  return {format::tail_of<Step>(&history), history.count};
}

// A kill half-way leaves new steps followed by old ones, all of them true floors.
void coarsen_in_place(History& history, Tick now) {
  sys::on_side_stack([&] {
    std::array<Step, capacity(kSizesInLines.back())> coarse;
    const size_t count = coarsen(steps_of(history), format::interval_width(now), coarse.data());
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

}  // namespace

void add_step(format::Cell& cell, Step step, Tick now) {
  const auto last_step = [&]() -> Step* {
    const auto steps = cell.history == 0 ? std::span<Step>() : steps_of(at<History>(cell.history));
    return steps.empty() ? nullptr : &steps.back();
  };
  const Step previous = last_step() == nullptr ? Step{} : *last_step();
  if (step.count == previous.count && step.bytes == previous.bytes) return;
  History* history = with_room(cell, now);
  if (history == nullptr) return;
  // Coarsening can move the last step past this one, whose level then holds from there.
  if (Step* last = last_step(); last != nullptr && last->tick >= step.tick) {
    *last = {last->tick, step.count, step.bytes};
    return;
  }
  format::tail_of<Step>(history)[history->count] = step;
  atomically(history->count).store(history->count + 1, kRelease);
}

}  // namespace leakline::ledger
