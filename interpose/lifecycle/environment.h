// The process's arguments and environment, and our settings in it. For start-up, on a side stack.
#pragma once

#include <span>

#include "interpose/format/settings.h"

namespace leakline::environment {

struct Settings {
  format::Mode mode = format::Mode::automatic;
  uint64_t interval = 512 << 10;
  int signal = SIGUSR1;
  bool python_objects = false;
  bool keeps_values = false;  // of command lines
};

// Only the job's first process complains of a bad value, or every child would repeat it.
Settings read_settings(bool complain);

// These work before libc has set `environ`. An unset variable is empty.
std::string_view variable(std::string_view name);
std::span<char* const> arguments();

// Sets variables, given as NAME=VALUE in storage that lasts. setenv would allocate, and a shell's
// own setenv would not reach its children.
void publish(std::span<const char* const> entries);

}  // namespace leakline::environment
