// What `leakline why` concludes about a running job, as plain data. Strings come from the job, so
// they may hold any bytes.
#pragma once

#include "report/model/report.h"

namespace leakline {

// One thing that grew during the survey.
struct Increase {
  Kind kind = Kind::heap;
  std::vector<int> pids;
  double count_per_second =
      0;  // of the keeper's items if the kind is memory, and else of its units
  double bytes_per_second = 0;
  Amount held;             // at the end; its bytes are an estimate if it has a keeper
  double rising_for = 0;   // the seconds for which it has risen steadily, if it did so to the end
  bool is_steady = false;  // that is at least half of the survey
  std::vector<Point> curve;
  std::optional<Keeper> keeper;
  std::optional<Hint> hint;
  std::vector<NameGroup> names;  // of the new descriptors, mappings or children
  std::optional<double> seconds_to_limit;
  std::string limit;
  std::vector<std::string> notes;
};

struct LargeHolder {
  int pid = 0;
  Kind kind = Kind::heap;
  int64_t bytes = 0;
  Keeper keeper;
};

// A line of the user's at which threads were often found.
struct BusyLine {
  int pid = 0;
  Frame frame;
  double share = 0;  // of the readings
};

struct SurveyedProcess {
  int pid = 0;
  std::vector<std::string> command;
  int64_t resident_bytes = 0;
  bool has_ended = false;
};

struct Survey {
  bool is_traced = false;
  bool was_refused = false;  // the right to read some process's memory
  double seconds = 0;
  double resident_bytes_per_second = 0;
  double explained_bytes_per_second = 0;   // by the keepers
  std::vector<SurveyedProcess> processes;  // the one that was asked about comes first
  std::vector<Increase> growth;            // the worst first
  std::vector<LargeHolder> largest;
  std::vector<BusyLine> lines;
  std::vector<std::string> warnings;
};

}  // namespace leakline
