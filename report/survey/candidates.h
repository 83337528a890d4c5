// Compares what one process's holders have gained with what the kernel has counted.
#pragma once

#include "report/analyze/measure/parameters.h"
#include "report/survey/heap_follower.h"
#include "report/survey/kernel_counts.h"
#include "report/survey/room.h"

namespace leakline {

// All that was read of one process.
struct Readings {
  KernelCounts kernel;
  Room room{};
  bool has_ended = false;
  std::vector<Grower> growers;
  std::string why_no_keeper;  // for a rise that no grower explains
};

struct Candidate {
  Increase increase;
  const Readings* process = nullptr;
  const Grower* grower = nullptr;
  double cost_per_second = 0;  // in bytes, with the part of the kernel's rise that it may cause
  bool will_fit = false;       // its keeper reaches its maximum length before any limit

  [[nodiscard]] bool goes_on() const { return increase.rising_for > 0; }
};

// `seconds` is the length of the survey.
std::vector<Candidate> candidates_in(const Readings& process, Thresholds thresholds,
                                     double seconds);

}  // namespace leakline
