// The job's process tree, with the programs that were launched but left no ledger.
#pragma once

#include "report/analyze/job/suppressions.h"
#include "report/trace/trace.h"

namespace leakline {

struct ProcessTree {
  std::vector<Process> processes;  // in order of start
  std::vector<Image*> images;      // for each process; null if it has no ledger
  std::vector<SnapshotMark> snapshots;
  std::vector<std::string> problems;  // each makes the trace incomplete
  std::vector<std::string> warnings;
  std::vector<int> commands;         // each job's first process, under whatever that became by exec
  std::vector<int> unfinished;       // the running processes that no rule excuses
  std::vector<const Rule*> excuses;  // a rule for each untraced process that one excused
};

// `command` is the arguments joined by spaces.
bool is_left_out(const Selection& selection, std::string_view command);

ProcessTree build_process_tree(Trace& trace, const Selection& selection,
                               const Suppressions& suppressions);

}  // namespace leakline
