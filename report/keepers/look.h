// One look into a running process, for what keeps each of its growing lines. See docs/keepers.md.
#pragma once

#include <span>

#include "report/analyze/job/job.h"
#include "report/keepers/process_memory.h"
#include "report/trace/watched_ledger.h"

namespace leakline {

struct LookOptions {
  std::function<bool()> is_called_off;
  std::function<void(std::span<char>)> on_fetch;  // as in ProcessMemory
  bool is_thorough = false;                       // it may take several times as long
  bool is_hasty = false;                          // see WalkOptions
  Tick since = 0;                                 // it follows the lines that have risen since then
  std::function<int(int pid)> open_memory = open_memory_of;
};

// `job` was read a moment ago. It only reads the process, and never stops it.
Look take_look(const Job& job, int process, WatchedLedger& ledger, const LookOptions& options = {});

}  // namespace leakline
