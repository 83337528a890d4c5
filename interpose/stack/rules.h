// The unwind rule for each return address, derived once and then cached.
// Lock-free; may run in a signal handler.
#pragma once

#include "interpose/stack/libunwind.h"
#include "interpose/sys/checks.h"

namespace leakline::stack {

// The rows that one thread derived last. Code that runs once, such as a library's constructors,
// makes many calls from few rows. Valid when zeroed, and until code is unloaded.
struct RecentRows {
  std::array<Row, 8> rows;
  size_t count;
};

Rule rule_for(uintptr_t pc, RecentRows& recent);

// A JVM's frames cannot be walked by frame pointer, so its own unwinder takes over there.
void stop_walks_at_generated_code();

// Call after dlclose has unmapped `object`, since other code may come to lie there.
void forget_unloaded(Span object);
uint64_t unload_count();

}  // namespace leakline::stack
