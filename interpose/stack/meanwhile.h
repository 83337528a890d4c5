// Where the user's code is while a library's thread acquires something. Where the runtime cannot
// show that, the last stack that the user's threads recorded stands for it. Lock-free; may run in a
// signal handler.
#pragma once

#include "interpose/stack/capture.h"

namespace leakline::stack::meanwhile {

// A cell in the low half, and in the high half a hash of its place in the user's code, whose lowest
// bit is set if the main thread was there.
extern std::atomic<uint64_t> latest;

// A value of `latest` that this thread is known to work for, whatever has been announced since.
LEAKLINE_PER_THREAD inline uint64_t works_for = 0;

inline void announce(format::Ref cell, uint64_t place, bool is_main_thread) {
  const uint64_t word = (place << 1 | (is_main_thread ? 1 : 0)) << 32 | cell;
  // Pairs with ask().
  if (latest.load(kRelaxed) != word) latest.store(word, kRelease);
}

// Returns a cell whose stack is where the user's code is now, or 0 if there is none. Each place has
// one such cell, which is never swept. Call it after hash_managed_frames() and before
// complete_managed_frames().
format::Ref ask(Capture& capture, Languages runtimes, format::Tick now);

// Whether any thread has asked since the last call.
bool was_asked();

}  // namespace leakline::stack::meanwhile
