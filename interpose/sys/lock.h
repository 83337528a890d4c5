// A mutex, which blocks. docs/architecture.md gives the order in which the locks are taken. Its
// holders are on a side stack, so no signal handler can interrupt them or stop them for a
// collector.
#pragma once

#include <linux/futex.h>

#include "interpose/sys/side_stack.h"

namespace leakline::sys {

class Lock {
 public:
  // False, with the task not run, if there was no memory for a side stack.
  [[gnu::noinline]] bool run(Task task) {
    return on_side_stack([&] {
      int state = kFree;
      // These acquires pair with the release below.
      if (!state_.compare_exchange_strong(state, kHeld, kAcquire)) {
        while (state_.exchange(kContended, kAcquire) != kFree) {
          call(SYS_futex, &state_, FUTEX_WAIT_PRIVATE, kContended, nullptr);
        }
      }
      task();
      if (state_.exchange(kFree, kRelease) == kContended) {
        call(SYS_futex, &state_, FUTEX_WAKE_PRIVATE, 1);
      }
    });
  }

 private:
  static constexpr int kFree = 0;
  static constexpr int kHeld = 1;
  static constexpr int kContended = 2;
  std::atomic<int> state_ = kFree;
};

}  // namespace leakline::sys
