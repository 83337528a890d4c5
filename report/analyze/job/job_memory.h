// The job's memory over time as the kernel counts it, from its processes' own pulses and from what
// was read from outside. Times are seconds after the job's start.
#pragma once

#include "report/analyze/job/process_tree.h"

namespace leakline {

class JobMemory {
 public:
  enum class Tools : uint8_t { counted, left_out };

  // Leaves out whatever came after `until`.
  JobMemory(const ProcessTree& tree, double until);

  [[nodiscard]] const std::vector<Reading>& readings_of(int process) const {
    return readings_[process];
  }
  // Zeros for a process that was never measured.
  [[nodiscard]] Reading reading_at(int process, Tick tick) const;
  // On a straight line between two readings.
  [[nodiscard]] double anonymous_at(int process, Tick tick) const;
  // Its most resident memory, shared or not.
  [[nodiscard]] Point peak_of(int process) const { return peaks_[process]; }

  // A page that several processes share counts once.
  [[nodiscard]] double at(double seconds, Tools tools = Tools::counted) const;
  [[nodiscard]] bool was_measured_near(double seconds) const;
  [[nodiscard]] Point peak() const;

  [[nodiscard]] bool is_alive(int process, double seconds) const;
  [[nodiscard]] Tick tick_of(int process, double seconds) const;
  [[nodiscard]] double seconds_of(int process, Tick tick) const;

 private:
  [[nodiscard]] bool is_gap(int process, Tick from, Tick to) const;
  [[nodiscard]] Point find_peak_of(int process) const;
  void add_highest_at_death();

  const ProcessTree& tree_;
  double until_;
  std::vector<std::vector<Reading>> readings_;  // by process
  std::vector<Point> peaks_;
};

}  // namespace leakline
