// All that the gate needs to know of a job, or of one host's part of it, without its ledgers.
#pragma once

#include <set>

#include "report/model/gate_result.h"

namespace leakline {

// Which parts of a job were seen, and which its launchers say that it has.
struct Attendance {
  std::set<int> ranks;                    // as the report numbers them
  std::map<int, std::set<int>> launched;  // as launchers number them, by their count of ranks
  std::set<std::string> hosts;            // with the names that Slurm has for them
  std::set<std::string> slurm_nodes;      // each a list such as "gpu[01-16]"
};

struct Standing {
  Totals at_the_end{};              // before teardown, and without what is suppressed
  std::vector<std::string> doubts;  // a sentence for each reason why the job cannot pass
  bool has_run_tests = false;       // see GateResult for the next three
  std::vector<UnjudgedTest> unjudged_tests;
  std::vector<std::string> repeated_tests;
  std::vector<std::string> spared_tests;
  Attendance attendance;
};

struct Assessment {
  Report report;
  Standing standing;
};

}  // namespace leakline
