// What only some releases of glibc offer. Each is null until start-up has looked it up, and stays
// so if this release lacks it.
#pragma once

namespace leakline::sys {

using DescribeError = const char*(int);
inline constinit DescribeError* describe_error = nullptr;          // from 2.32
inline constinit const char* const* error_descriptions = nullptr;  // until then
inline constinit const char* never_had_threads = nullptr;          // from 2.32

}  // namespace leakline::sys
