// The command's own diagnostics, on stderr. Messages may quote the traced program.
#pragma once

#include <string_view>

namespace leakline::cli {

void log_note(std::string_view message);
void log_warning(std::string_view message);
void log_error(std::string_view message);

}  // namespace leakline::cli
