// A cell's floor over time, as the few steps at which it changed. Most cells need none or one, and
// none takes much more than 2 KiB however long the job runs. The caller has exclusive use of the
// cell's history. May run in a signal handler.
#pragma once

#include <span>

#include "interpose/format/v2.h"

namespace leakline::ledger {

void add_step(format::Cell& cell, format::Step step, format::Tick now);

// The floor in the interval that holds `tick`, as far as it is known.
format::Step floor_at(const format::Cell& cell, format::Tick tick);
// For a cell that is empty: whether it held something all through any interval of today's width.
bool had_a_floor(const format::Cell& cell, format::Tick now);

// The same floor at a resolution of `width`: each interval takes its lowest value.
// `coarse` needs room for a step per interval and one more. Returns how many it holds.
inline size_t coarsen(std::span<const format::Step> steps, format::Tick width,
                      format::Step* coarse) {
  size_t count = 0;
  format::Step level{};  // in force before the step that is looked at
  const auto emit = [&](format::Step step) {
    const format::Step last = count == 0 ? format::Step{} : coarse[count - 1];
    if (step.count != last.count || step.bytes != last.bytes) coarse[count++] = step;
  };
  for (size_t next = 0; next < steps.size();) {
    const format::Tick begin = steps[next].tick / width * width;
    format::Step lowest = steps[next].tick == begin ? steps[next] : level;
    for (; next < steps.size() && steps[next].tick < begin + width; ++next) {
      level = steps[next];
      lowest = {begin, std::min(lowest.count, level.count), std::min(lowest.bytes, level.bytes),
                lowest.acquired};
    }
    emit(lowest);
    if (next == steps.size() || steps[next].tick >= begin + 2 * width) {
      emit({begin + width, level.count, level.bytes, level.acquired});
    }
  }
  return count;
}

}  // namespace leakline::ledger
