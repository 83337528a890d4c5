// Where the user's code is while a library's thread acquires something. The last stack that the
// user's threads recorded stands for that, since it is cheap and safe to read. Lock-free; may run
// in a signal handler.
#pragma once

#include "interpose/ledger/cells.h"

namespace leakline::stack::meanwhile {

// A cell in the low half, and in the high half a hash of its place in the user's code.
extern std::atomic<uint64_t> latest;

inline void announce(format::Ref cell, uint64_t place) {
  const uint64_t word = place << 32 | cell;
  // Pairs with ask().
  if (latest.load(kRelaxed) != word) latest.store(word, kRelease);
}

// One cell for each place, which is never reused. 0 if there is none.
format::Ref ask();

// Whether any thread has asked since the last call.
bool was_asked();

}  // namespace leakline::stack::meanwhile
