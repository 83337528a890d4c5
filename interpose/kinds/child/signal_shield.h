// Keeps the snapshot signal from killing a program that is just starting.
//
// exec resets our handler, and the new program's copy of the library needs a moment to install its
// own. So the signal is blocked across that gap, together with a marker signal by which the new
// copy knows that the block is ours. May run in a signal handler or a vfork child.
#pragma once

#include <spawn.h>

#include <cstdint>

namespace leakline::signal_shield {

struct Program {
  const char* path;
  bool searches_path;
  const char* const* environment;
};

// For the new program, once its handler is in place.
void lower(int snapshot_signal);

// Blocks the signal in this thread while it lives, if the program will unblock it.
class Raised {
 public:
  explicit Raised(const Program& program);
  ~Raised();
  Raised(const Raised&) = delete;
  Raised& operator=(const Raised&) = delete;

 private:
  uint64_t blocked_;
};

// Returns `attributes`, or `copy` after filling it with those and the shield.
const posix_spawnattr_t* add_to(const posix_spawnattr_t* attributes, const Program& program,
                                posix_spawnattr_t& copy);

}  // namespace leakline::signal_shield
