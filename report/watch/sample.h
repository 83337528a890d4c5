// What a running job holds at one moment, by line. Taking a sample only reads the job's ledgers.
#pragma once

#include "report/analyze/findings/evidence.h"

namespace leakline {

struct Sample {
  // The kind, and the frame's file, line and function. It stays the same from sample to sample.
  using Key = std::tuple<Kind, std::string, int, std::string>;
  struct Rate {
    double count = 0;
    double bytes = 0;
  };
  struct Line {
    Amount amount;
    std::optional<Frame> frame;  // none where the call was not seen
    std::optional<Rate> rate;    // that of its finding, as a report gives it
  };

  double seconds = 0;  // on this machine's monotonic clock
  double job_seconds = 0;
  int64_t running = 0;  // processes
  int64_t left_out = 0;
  Totals totals{};     // of the lines
  Totals inherited{};  // see Report
  double memory = 0;
  std::array<bool, kKindCount> estimated{};
  std::map<Key, Line> lines;
};

Sample take_sample(Job& job);
// Gives each line that is the first of a finding that finding's rate.
void add_rates(Job& job, Thresholds thresholds, Sample& sample);

}  // namespace leakline
