// The tree of stacks. Each record is a run of frames that no earlier stack shares.
// Lock-free; may run in a signal handler.
#pragma once

#include <optional>
#include <span>

#include "interpose/ledger/file.h"

namespace leakline::ledger {

// A stack, by its innermost frame. Zeros are the empty stack.
struct Stack {
  format::NodeId node;
  format::NodeId last_of_run;
};

struct Frame {
  uint64_t key;  // for the caller's own use
  uint64_t place;
  Ref source;
  Stack stack;  // that ends in this frame
};

enum class Interned : uint8_t { found, stored, no_room };

// Sets the `stack` of each frame, storing those that are new. They run outermost first from
// `outer`.
Interned intern_frames(Stack outer, std::span<Frame> frames);

}  // namespace leakline::ledger
