// Where a process's and a job's work begins and ends.
#pragma once

#include "report/analyze/job/job.h"

namespace leakline {

// When the process had finished loading code.
Tick end_of_start_up(const Job& job, int process);

// The stretch in which a process lets go of what it held: `main` returns a little before its
// runtime shuts down. It is one moment for a process that was killed, or is still running.
struct Teardown {
  Tick from;
  Tick to;
  bool was_saved = false;  // the cells' at_teardown is that of `to`

  [[nodiscard]] bool is_one_moment() const { return from == to; }
};
Teardown teardown_of(const Job& job, int process);

// The most that a cell held all through any interval of that stretch.
Amount held_before(const Teardown& teardown, const std::vector<FloorChange>& steps);

// The moments at which a process that has ended may have held the most before it let go: for each,
// an amount for each of its cells.
std::vector<std::vector<Amount>> states_before_teardown(const Job& job, int process);

// In seconds of the job.
struct WorkingTime {
  double start;
  double end;
};
WorkingTime working_time_of(const Job& job);

}  // namespace leakline
