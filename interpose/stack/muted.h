#pragma once

#include "interpose/sys/raw.h"

namespace leakline::stack {

// While one lives, this thread's calls are our own, or a runtime's on our behalf, and are not
// recorded.
class Muted {
 public:
  Muted() : was_(std::exchange(active, true)) {}
  ~Muted() { active = was_; }
  Muted(const Muted&) = delete;
  Muted& operator=(const Muted&) = delete;

  LEAKLINE_PER_THREAD static inline bool active = false;

 private:
  bool was_;
};

// For a function that an older glibc builds from others that we hook.
template <class Function, class... Arguments>
auto muted(Function* function, Arguments... arguments) {
  const Muted muted;
  return function(arguments...);
}

}  // namespace leakline::stack
