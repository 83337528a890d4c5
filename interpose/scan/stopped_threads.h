// Holds the other threads still and learns their registers, without ptrace. It uses SIGSETXID,
// which glibc reserves and lets no program block. Blocks for up to a second. Needs
// with_private_descriptors().
#pragma once

#include <span>

#include "interpose/sys/raw.h"

namespace leakline {

struct StoppedThread {
  int id;
  long system_call;  // that it was blocked in, if any
  uintptr_t system_call_return;
  uintptr_t descriptor;
  std::atomic<const ucontext_t*> context;  // null if it did not answer
  std::atomic<bool> expected;
};

class StoppedThreads {
 public:
  // `caller` is the thread on whose behalf this runs.
  explicit StoppedThreads(int caller);
  // The threads go on as if nothing had happened: a call that we interrupted starts again.
  ~StoppedThreads();
  StoppedThreads(const StoppedThreads&) = delete;
  StoppedThreads& operator=(const StoppedThreads&) = delete;

  [[nodiscard]] std::span<const StoppedThread> threads() const;
  [[nodiscard]] bool all_answered() const { return all_answered_; }

 private:
  bool all_answered_ = false;
};

}  // namespace leakline
