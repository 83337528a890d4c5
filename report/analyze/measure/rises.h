// The one definition of growth: where a series of floors rose for good, step by step.
#pragma once

#include "report/analyze/timeline/recording.h"

namespace leakline {

struct Rise {
  size_t first = 0;  // the windows at which it began and ended
  size_t last = 0;
  size_t latest_high = 0;  // the same as `last`, but under a sawtooth the top of the tooth after it
  int gains = 0;           // in how many windows it rose
  double amount = 0;
  double per_second = 0;           // as it ended
  bool is_steady = false;          // or else it slowed down, or came in a few bursts
  double longest_pause = 0;        // in seconds
  std::optional<size_t> released;  // the window by which most of it had gone again
};

// The rises of at least `least`. They are steady by `clock`, which gives a count of the loop's
// steps for each window, or else is `seconds`. Where only the later part of a climb is steady, that
// part and the whole climb are both listed.
std::vector<Rise> find_rises(const Levels& seconds, const Levels& clock, const Series& series,
                             double least);

// How far other floors rose, for good, in the same windows.
double rise_over(const Levels& floors, const Rise& rise);

}  // namespace leakline
