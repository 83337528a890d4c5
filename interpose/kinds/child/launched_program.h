// What can be told about a program before it is started. The arguments are the host's, and a call
// with a bad pointer must fail rather than crash. May run in a signal handler or a vfork child.
#pragma once

#include <cstdint>
#include <string_view>

#include "interpose/sys/callback.h"

namespace leakline::launched {

// Visits the strings of a list that ends in null, as far as they can be read.
void for_each_string(const char* const* list, Callback<std::string_view> visit);

// Empty if it is not set.
std::string_view variable(const char* const* environment, std::string_view name);

// Whether the environment names both the library and a trace folder.
bool carries_preload(const char* const* environment);

// False if it names another job, or a folder in which the program will start a job of its own.
bool joins_job(const char* const* environment, uint64_t job);

// True only if the loader will preload the library. Blocks on the file system.
bool will_load_library(const char* path, bool searches_path, const char* const* environment);

}  // namespace leakline::launched
