// A cell's floor over time, stored as a FloorChange for each moment at which the floor changed, and
// a few more that tell when the cell was acquiring. Most cells need none or one, and none takes
// much more than 2 KiB however long the job runs. The caller has exclusive use of the cell's
// history. May run in a signal handler.
#pragma once

#include <span>

#include "interpose/format/v2.h"

namespace leakline::ledger {

// `starts_acquiring` says that the cell acquired something in the interval that the change begins.
void add_floor_change(format::Cell& cell, format::FloorChange change, bool starts_acquiring,
                      format::Tick now);

// The floor in the interval that holds `tick`, as far as it is known.
format::FloorChange floor_at(const format::Cell& cell, format::Tick tick);
// For a cell that is empty now: whether it ever held something throughout an aligned period of
// format::even_width(now).
bool had_a_floor(const format::Cell& cell, format::Tick now);

inline bool has_same_floor(format::FloorChange one, format::FloorChange other) {
  return one.count == other.count && one.bytes == other.bytes;
}

// Merges the changes into the windows that the timeline has at `now`. Each window takes its lowest
// floor. `coarse` needs room for a change per window and one more. Returns how many it holds.
inline size_t coarsen(std::span<const format::FloorChange> changes, format::Tick now,
                      format::FloorChange* coarse) {
  size_t count = 0;
  format::FloorChange level{};  // in force before the change that is looked at
  for (size_t next = 0; next < changes.size();) {
    const format::Tick width = format::window_width(changes[next].tick, now);
    const format::Tick begin = changes[next].tick / width * width;
    const format::Tick end = begin + width;
    format::FloorChange lowest = changes[next].tick == begin ? changes[next] : level;
    lowest = {begin, lowest.count, lowest.bytes, changes[next].acquired};
    for (; next < changes.size() && changes[next].tick < end; ++next) {
      level = changes[next];
      lowest.count = std::min(lowest.count, level.count);
      lowest.bytes = std::min(lowest.bytes, level.bytes);
    }
    coarse[count++] = lowest;
    const bool next_window_is_empty =
        next == changes.size() || changes[next].tick >= end + format::window_width(end, now);
    if (next_window_is_empty &&
        (!has_same_floor(level, lowest) || level.acquired != lowest.acquired))
      coarse[count++] = {end, level.count, level.bytes, level.acquired};
  }
  return count;
}

}  // namespace leakline::ledger
