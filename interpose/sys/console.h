// The few lines that the library writes to the host's stderr. Blocks if stderr does.
// May run in a signal handler, but needs a side stack.
#pragma once

#include "interpose/sys/text.h"

namespace leakline::console {

using Line = Text<2 * PATH_MAX>;

void silence();
// The descriptor to write to, or -1 if we must not.
int descriptor();
void use_descriptor(int fd);
// A program that closes stderr may get number 2 for a data file, which we must not write to.
void set_stderr_is_data(bool is_data);

// Writes "leakline: ", the line with control characters replaced, and a newline.
void say(std::string_view line);

void append_bytes(Line& line, int64_t bytes);
std::string_view describe_error(int error);

}  // namespace leakline::console
