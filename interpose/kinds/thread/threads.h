// The record of threads. Its hooks are in threads.cpp.
#pragma once

#include <cstdint>

#include "interpose/sys/callback.h"

namespace leakline::threads {

// Takes a thread-specific key early, while one that needs no allocation is still free.
void prepare();

// Visits the descriptor, which tops the stack, of every thread that ever started.
void for_each_stack(Callback<uintptr_t> visit);
// Visits the argument of every outstanding thread, which glibc would otherwise have kept.
void for_each_argument(Callback<uintptr_t> visit);

}  // namespace leakline::threads
