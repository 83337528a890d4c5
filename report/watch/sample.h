// What a running job holds at one moment, by line. Taking a sample only reads the job's ledgers.
#pragma once

#include "report/analyze/job/job.h"

namespace leakline {

struct Sample {
  // The kind, and the frame's file, line and function. It stays the same from sample to sample.
  using Key = std::tuple<Kind, std::string, int, std::string>;
  struct Line {
    Amount amount;
    std::optional<Frame> frame;  // none where the call was not seen
  };

  double seconds = 0;  // on this machine's monotonic clock
  double job_seconds = 0;
  int64_t running = 0;  // processes
  Totals totals{};
  std::array<bool, kKindCount> estimated{};
  std::map<Key, Line> lines;
};

Sample take_sample(Job& job);

}  // namespace leakline
