// How often a line ran while it grew, which turns its rise into an amount for each step.
#pragma once

#include "report/analyze/measure/rises.h"

namespace leakline {

struct StackRuns {
  Series held;
  Levels acquired;
};

// The stacks of one line in one process.
struct LineRuns {
  Levels whole;  // all the line's floors, in the measure of the rise, as are the next
  std::vector<StackRuns> rising;
  StackRuns largest;  // the count of the one that rose most
  bool is_on_library_thread = false;
  // The line may call a loop in a library, whose other stacks the sampling has missed.
  bool may_hide_a_loop = false;
  // In units, over the process's whole life.
  double acquired_by_largest = 0;
  std::vector<double> acquired_by_others;
  // Over time, for those that were not sampled. It is empty for shared memory, which a framework's
  // fit receives in each step while its other stacks run once in an epoch.
  std::vector<Levels> runs_of_others;
};

// Nothing if the stacks do not tell.
std::optional<double> count_steps(const LineRuns& line, const Rise& rise);

}  // namespace leakline
