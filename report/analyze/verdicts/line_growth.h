// Whether what one line holds in one process keeps growing. A pure function, so that stored series
// of real jobs can test it. See docs/detector.md.
#pragma once

#include "report/analyze/verdicts/trend.h"
#include "report/model/report.h"

namespace leakline {

struct Thresholds {
  int64_t bytes = 1 << 20;
  int64_t count = 16;
  bool is_chosen = false;  // by the user, whose word then holds however large the process is
};

enum class Measure : uint8_t { count, bytes };

struct LineSeries {
  Kind kind = Kind::heap;
  uint16_t flags = 0;     // of its cells
  bool is_users = false;  // the thread that acquired it was in the user's code
  bool is_one_stack = false;
  Series count;
  Series bytes;
  double process_bytes = 0;      // the process's most resident memory
  std::vector<Point> anonymous;  // its resident anonymous memory, by seconds of its life

  [[nodiscard]] const Series& in(Measure measure) const {
    return measure == Measure::count ? count : bytes;
  }
};

struct Growth {
  Trend trend;
  Measure measure;
};

std::optional<Growth> judge_line(const LineSeries& line, Thresholds thresholds);

}  // namespace leakline
