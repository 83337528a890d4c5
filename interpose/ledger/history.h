// A cell's floor over time, as the few steps at which it changed, and a few more that tell when the
// cell was acquiring. Most cells need none or one, and none takes much more than 2 KiB however long
// the job runs. The caller has exclusive use of the cell's history. May run in a signal handler.
#pragma once

#include <span>

#include "interpose/format/v2.h"

namespace leakline::ledger {

// `starts_acquiring` says that the cell acquired something in the interval that the step begins.
void add_step(format::Cell& cell, format::Step step, bool starts_acquiring, format::Tick now);

// The floor in the interval that holds `tick`, as far as it is known.
format::Step floor_at(const format::Cell& cell, format::Tick tick);
// For a cell that is empty: whether it held something all through any even part of the life so far.
bool had_a_floor(const format::Cell& cell, format::Tick now);

inline bool has_same_floor(format::Step one, format::Step other) {
  return one.count == other.count && one.bytes == other.bytes;
}

// The same history in the windows of that moment: each window takes its lowest value. `coarse`
// needs room for a step per window and one more. Returns how many it holds.
inline size_t coarsen(std::span<const format::Step> steps, format::Tick now, format::Step* coarse) {
  size_t count = 0;
  format::Step level{};  // in force before the step that is looked at
  for (size_t next = 0; next < steps.size();) {
    const format::Tick width = format::window_width(steps[next].tick, now);
    const format::Tick begin = steps[next].tick / width * width;
    const format::Tick end = begin + width;
    format::Step lowest = steps[next].tick == begin ? steps[next] : level;
    lowest = {begin, lowest.count, lowest.bytes, steps[next].acquired};
    for (; next < steps.size() && steps[next].tick < end; ++next) {
      level = steps[next];
      lowest.count = std::min(lowest.count, level.count);
      lowest.bytes = std::min(lowest.bytes, level.bytes);
    }
    coarse[count++] = lowest;
    const bool next_window_is_empty =
        next == steps.size() || steps[next].tick >= end + format::window_width(end, now);
    if (next_window_is_empty &&
        (!has_same_floor(level, lowest) || level.acquired != lowest.acquired))
      coarse[count++] = {end, level.count, level.bytes, level.acquired};
  }
  return count;
}

}  // namespace leakline::ledger
