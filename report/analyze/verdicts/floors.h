// The floors of some cells of one process, added up over equal intervals of its life.
#pragma once

#include "report/analyze/job/job.h"
#include "report/analyze/verdicts/line_growth.h"

namespace leakline {

// How much of a process's life is judged. A runtime's shutdown frees much, and is usually the end.
enum class Life : uint8_t { until_teardown, whole };

// Whether the process went on for long enough after that shutdown to leak.
bool outlived_teardown(const Job& job, int process);

// The whole life if it did.
Life life_to_explain(const Job& job, int process);

class Floors {
 public:
  // Either life ends at the moment reported, if that is earlier.
  Floors(const Job& job, int process, Life life = Life::until_teardown);

  void add(const Cell& cell);
  void add_uncounted(const Cell& cell) { add(cell.uncounted, 0); }
  void add_pages(const Cell& cell) { add(cell.pages, 0); }

  [[nodiscard]] Series series(Measure measure) const;
  [[nodiscard]] Tick width() const { return width_; }
  [[nodiscard]] double seconds() const { return seconds_; }
  // A shorter life has no shape.
  [[nodiscard]] bool has_shape() const { return counts_.size() >= 8; }

 private:
  void add(const std::vector<Step>& steps, double sampling_interval);

  Tick width_ = 1;
  double seconds_ = 0;
  std::vector<double> counts_;
  std::vector<double> bytes_;
  std::vector<double> acquired_;
  std::vector<double> variances_;  // of the bytes, from sampling
};

}  // namespace leakline
