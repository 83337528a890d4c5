// What the command adds to a trace folder. All of these throw std::runtime_error.
#pragma once

#include "report/trace/trace.h"

namespace leakline {

// Of every running process, without disturbing any. Returns its number.
int save_snapshot(const fs::path& folder, std::optional<uint64_t> job = {});

// For a command that made no ledger, so that any later report lists it as untraced.
void save_untraced(const fs::path& folder, const Identity& identity, const std::string& host,
                   const std::vector<std::string>& command, bool keeps_values, int exit_status);

// Moves in the live ledgers that killed or replaced processes left on this machine's local storage.
void collect_live_ledgers(const fs::path& folder, uint64_t job);

// The job's ledgers, without their records.
std::vector<LiveLedger> roll_call(const fs::path& folder, uint64_t job);

}  // namespace leakline
