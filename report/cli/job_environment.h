// The folder and the variables that a launched job needs. These throw std::runtime_error.
#pragma once

#include "report/cli/commands.h"

namespace leakline::cli {

// Empty if it is not set.
std::string variable(const char* name);

// Returns its absolute path.
fs::path make_trace_folder(const std::string& requested);

// Sets the variables in our own environment, for the command to inherit.
void export_job(const LaunchOptions& options, const fs::path& folder, uint64_t job);

}  // namespace leakline::cli
