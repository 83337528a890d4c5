// Helpers for the C and C++ test programs. None allocates or opens anything unless it says so,
// because the tests compare totals exactly.
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(condition, ...)               \
  do {                                      \
    if (!(condition)) {                     \
      dprintf(1, __VA_ARGS__);              \
      dprintf(1, " (line %d)\n", __LINE__); \
      _exit(1);                             \
    }                                       \
  } while (0)

#define MUST(condition) CHECK(condition, "%s: %m", #condition)

// Stops the compiler from eliding the call that made `pointer`.
static inline void* keep(void* pointer) {
  __asm__ volatile("" : "+r"(pointer) : : "memory");
  return pointer;
}

// Allocates at many stack depths, deepest first, so the calls come from stack pages not seen
// before.
__attribute__((noinline, unused)) static void churn(int depth) {
  char pad[4096];
  __asm__ volatile("" : : "r"(pad) : "memory");
  if (depth) churn(depth - 1);
  for (int i = 0; i < 100; i++) free(keep(malloc(16 + i)));
  __asm__ volatile("" : : "r"(pad) : "memory");
}

// The child's wait status, or -1 after killing one that is still running 10 s later.
static inline int reap(pid_t pid) {
  int status = 0;
  CHECK(pid > 0, "could not start a child: %m");
  for (int i = 0; i < 10000; i++) {
    if (waitpid(pid, &status, WNOHANG) == pid) return status;
    usleep(1000);
  }
  kill(pid, SIGKILL);
  waitpid(pid, &status, 0);
  return -1;
}

// Overwrites dead stack frames, where a conservative scan would find stale pointers.
__attribute__((noinline, unused)) static void scrub_stack(void) {
  char pad[65536];
  explicit_bzero(pad, sizeof pad);
}

// A name under the running test's own prefix, which the test removes from /dev/shm afterwards.
static inline const char* shm_name(const char* folder) {
  static char name[256];
  const char* prefix = getenv("SHM_PREFIX");
  snprintf(name, sizeof name, "%s/%s_segment", folder, prefix ? prefix : "leakcase");
  return name;
}
