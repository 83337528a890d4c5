// What this machine can tell about a process beyond its ledger.
#pragma once

#include <optional>

#include "report/trace/ledger.h"

namespace leakline {

// The hash that ledgers written on this machine, since it last started, carry.
uint64_t own_boot();
std::string own_host();
// Whether the process ran on this machine and in our pid namespace.
bool shares_our_pids(const Identity& identity);
int64_t clock_ns(clockid_t clock);

// A process holds a lock on its ledger for as long as it lives.
bool is_locked(const fs::path& path);

struct LiveLedger {
  Ledger ledger;
  bool running = false;
  int64_t elapsed_ns = 0;  // until now if it is running, and else until its last sign of life
};

// Reads the ledger at `path`, or the live one of which that is a copy. Throws Unreadable.
LiveLedger read_ledger(const fs::path& path);

// Whether that pid means the same here as to the process that knew it, and is still in use.
bool is_alive(const Identity& knower, int pid);

// The ledger that a process has mapped, unless it has none or the file was deleted.
std::optional<fs::path> mapped_ledger(int pid);

// The trace folder of a process, or of the job that it runs. Nothing if it is not traced, or is not
// ours. Throws UsageError if there is no such process.
std::optional<fs::path> folder_of_process(int pid);

}  // namespace leakline
