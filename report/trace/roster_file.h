// What a job's roster says of the processes that have no ledger because they were folded.
#pragma once

#include "report/model/report.h"
#include "report/trace/ledger.h"

namespace leakline {

// A launched program's note that it was traced, which its launcher has not yet collected.
struct LaunchAnswer {
  uint64_t launcher = 0;
  int pid = 0;
  uint64_t command_hash = 0;
};

struct Roster {
  uint64_t job = 0;
  std::vector<LaunchAnswer> answers;
  std::vector<Folded> folded;
};

// Throws Unreadable.
Roster parse_roster(std::string_view bytes);

}  // namespace leakline
