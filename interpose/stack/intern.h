// Stores a capture's stack in the ledger. Most new stacks differ from the thread's last new one,
// its trail, only in their innermost frames. Lock-free; may run in a signal handler.
#pragma once

#include "interpose/stack/runtime.h"

namespace leakline::stack {

// How many of the outer native frames are those of the trail, if they hold all the managed frames.
// Otherwise 0, and the capture needs its managed frames.
size_t count_known_frames(const Capture& capture);

struct InternedStack {
  format::NodeId node;
  ledger::Interned outcome;
};
InternedStack intern_stack(Capture& capture, size_t known);

}  // namespace leakline::stack
