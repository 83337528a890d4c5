// The folder and the variables that a launched job needs. These throw std::runtime_error.
#pragma once

#include "report/cli/session.h"

namespace leakline::cli {

// The libleakline.so that was installed with this command. Throws std::runtime_error.
fs::path find_library();

// Empty if it is not set.
std::string variable(const char* name);

bool is_quiet();

// Unsets a variable, but not for a command that we start.
void hide_from_ourselves(const std::string& name);
// For the process that is about to become that command.
void restore_hidden_variables();

// Whether the user has chosen the trace folder, which other runs may then use too.
bool is_folder_chosen(const std::string& requested);
// Returns its absolute path.
fs::path make_trace_folder(const std::string& requested);

// Puts report/NAME/leakline_NAME on the job's PYTHONPATH, with that text as its settings.json, and
// returns its folder. It lives in the trace folder, so the user's environment needs no install.
fs::path add_python_package(const std::string& name, const fs::path& folder, uint64_t job,
                            const std::string& settings);

// Sets the variables in our own environment, for the command to inherit.
void export_job(const LaunchOptions& options, const Session& session, const fs::path& folder,
                uint64_t job);

}  // namespace leakline::cli
