// The command's own diagnostics, on stderr. Messages may quote the traced program.
#pragma once

#include <exception>
#include <string_view>

namespace leakline::cli {

void log_note(std::string_view message);
void log_warning(std::string_view message);
void log_error(std::string_view message);

// Words for the user, also for std::bad_alloc.
const char* describe_failure(const std::exception& why);

}  // namespace leakline::cli
