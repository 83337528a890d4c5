// The unwind rule for each return address, derived once and then cached.
// Lock-free; may run in a signal handler.
#pragma once

#include "interpose/stack/libunwind.h"

namespace leakline::stack {

Rule rule_for(uintptr_t pc);

// A JVM's frames cannot be walked by frame pointer, so its own unwinder takes over there.
void stop_walks_at_generated_code();

// Call after dlclose has unmapped `object`, since other code may come to lie there.
void forget_unloaded(Span object);
uint64_t unload_count();

}  // namespace leakline::stack
