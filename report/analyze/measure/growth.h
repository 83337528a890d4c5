// Measures each line's growth, with all that the decision needs to know of it.
#pragma once

#include "report/analyze/measure/parameters.h"
#include "report/analyze/measure/phases.h"

namespace leakline {

enum class Measure : uint8_t { count, bytes, resident };

struct Growth {
  size_t life = 0;  // indexes into the recording
  size_t line = 0;
  Measure measure = Measure::bytes;
  Rise rise;
  Phase phase;

  // `size` is in thresholds, taking the default ones if the user's are smaller. It includes
  // `pinned_bytes`, the allocator's holes that the line's blocks pin.
  double size = 0;
  double pinned_bytes = 0;
  double pinned_per_second = 0;
  double process_per_second = 0;  // the kernel's count for its process, if that rose steadily too

  // In seconds.
  double lasted = 0;
  double loop_lasted = 0;               // up to the end of the growth
  double level_in_loop = 0;             // for how long its loop went on afterwards
  double then = 0;                      // from its end to the teardown, or to now
  std::optional<double> after_release;  // likewise, from when the program released it

  bool is_enough = false;  // for a finding
  bool is_running = false;
  bool fills_its_blocks = false;  // only more of the same blocks became resident
  bool is_a_model = false;        // it grew within one call that fits a model
  bool was_joined = false;        // a copy of its whole size was made before its release
  int generations = 0;            // of workers in which the line grew until their end

  // For a running process: the longest that the line may stay level between two steps and still
  // count as growing.
  [[nodiscard]] double longest_wait() const;
};

std::vector<Growth> measure_growth(const Recording& recording, Thresholds thresholds);

// For bytes that belong to no line, such as those of a whole process.
std::vector<Growth> measure_bytes(const Life& life, const Series& bytes, Thresholds thresholds);

}  // namespace leakline
