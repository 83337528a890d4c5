// What the program was doing while a line grew, and what it did afterwards.
#pragma once

#include "report/analyze/measure/rises.h"

namespace leakline {

struct Phase {
  Work work = Work::none;        // that went on all through the growth
  Work later_work = Work::none;  // that came after it
  bool has_other_lines = false;  // of the user's, in the same loop
  bool ran_on_unseen = false;    // the process stayed as busy, and no line of the user's acquired
  double loop_start = 0;         // seconds
  double loop_end = 0;
};

Phase phase_of(const Life& life, const Line& line, const Rise& rise);

// Whether the loop's other lines ran less whenever this one did. A cache's line runs ever less
// often than the others, since it runs only at a miss.
bool runs_with_its_loop(const Life& life, const Line& line, const Rise& rise);

}  // namespace leakline
