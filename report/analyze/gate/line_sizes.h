// How much each line of a report leaks, in terms that stay the same from one run to the next.
#pragma once

#include <map>
#include <set>

#include "report/model/report.h"

namespace leakline {

// A file's folder is left out, since checkouts move.
struct LeakPlace {
  std::string function;  // or the test
  std::string file;
  std::string reason;
  std::string unit;
  auto operator<=>(const LeakPlace&) const = default;
};

// Edits move a line, so its text tells more than its number.
struct LeakLine {
  int number = 0;
  uint64_t text = 0;  // a hash; 0 if the source is not at hand
  auto operator<=>(const LeakLine&) const = default;
};

struct LeakSize {
  int64_t sum = 0;
  size_t jobs = 1;  // a folder has a job for each rank that was traced by itself
  // Of growth, in the process that has the most. Each is 0 if it is unknown.
  double per_step = 0;
  double per_second = 0;
  double per_resource = 0;
};

struct MeasuredLine {
  LeakSize size;
  std::set<size_t> findings;
};

// A baseline settles undecided growth too, which is numbered after the findings.
const Finding& finding_or_undecided(const Report& report, size_t index);

std::map<LeakPlace, std::map<LeakLine, MeasuredLine>> measure_lines(const Report& report);

// Version 1 of a baseline has one sum for the findings that a function leads.
std::map<LeakPlace, MeasuredLine> measure_functions(const Report& report);

}  // namespace leakline
