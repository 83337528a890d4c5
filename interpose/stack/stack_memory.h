// Which addresses a stack walk may read without faulting. Never blocks; may run in a signal
// handler.
#pragma once

#include "interpose/sys/raw.h"

namespace leakline::stack {

// Belongs to one thread, and is valid when zeroed.
class StackMemory {
 public:
  // True if `sp` is on the thread's own stack, all of which is readable from there upwards.
  bool begin_walk(uintptr_t sp) {
    probed_page_ = 0;
    return own_.contains(sp) || extend_to(sp);
  }

  // For a word. Other stacks, such as a coroutine's, can be unmapped at any time between walks,
  // so there each walk asks the kernel again.
  bool is_readable(uintptr_t address) {
    return address % sizeof address == 0 && (own_.contains(address) || probe(address));
  }

  [[nodiscard]] bool is_own(uintptr_t address) const { return own_.contains(address); }

 private:
  bool extend_to(uintptr_t sp);
  bool probe(uintptr_t address);

  Span own_;
  uintptr_t hole_ = 0;  // an unreadable page below the stack
  uintptr_t probed_page_ = 0;
};

}  // namespace leakline::stack
