// Everything that some trace folders hold. A file that cannot be read costs a warning, not the
// rest.
#pragma once

#include <set>

#include "report/trace/folder.h"
#include "report/trace/live.h"
#include "report/trace/looks.h"
#include "report/trace/package_file.h"
#include "report/trace/ray_files.h"
#include "report/trace/roster_file.h"
#include "report/trace/snapshot_file.h"
#include "report/trace/stacks.h"
#include "report/trace/test_results.h"

namespace leakline {

struct Selection {
  std::vector<fs::path> folders;
  std::optional<uint64_t> job;  // a folder can be used more than once
  std::optional<int> at;
  std::optional<int> since;
  bool at_peak = false;
  fs::path only_ledger;           // if set, the other processes are left out
  std::vector<std::string> only;  // patterns for the commands of the processes to judge
  bool shows_values = false;      // of command lines that were recorded without asking the user
  JobFilter of_host;              // without `job`, the jobs to read
  bool is_ray_node = false;  // Ray starts and ends the processes, and none of them is the command

  [[nodiscard]] JobFilter jobs() const { return job ? JobFilter(*job) : of_host; }
  [[nodiscard]] bool is_at_end() const { return !at && !at_peak; }
};

// One program image. Its cells' stacks are numbered as in Trace::stacks.
struct Image : LiveLedger {
  std::map<int, SnapshotHeader> marks;  // the snapshots that it is part of
  std::optional<Snapshot> at;
  std::optional<Snapshot> since;
  std::optional<int64_t> threads;  // as the kernel counts them now
};

struct Trace {
  std::vector<Image> images;
  Stacks stacks;
  TestResults tests;
  std::vector<Folded> folded;
  std::vector<Look> looks;
  PackagesByFile packages;
  RayTitles ray_titles;
  bool follows_ray = false;           // the driver has recorded the nodes of its cluster
  std::vector<std::string> problems;  // each makes the trace incomplete
};

// Throws UsageError if there is no such folder or snapshot, or nothing to read.
Trace read_trace(const Selection& selection);

}  // namespace leakline
