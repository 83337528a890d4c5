// System calls that bypass libc: no errno, no cancellation and none of our own hooks.
// All of it may run in a signal handler.
#pragma once

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <atomic>
#include <csignal>
#include <ctime>
#include <optional>
#include <type_traits>
#include <utility>

#include "interpose/sys/arch.h"

// State that a forked child finds zeroed. See sections.ld.
#define LEAKLINE_PER_PROCESS [[gnu::section(".bss.per_process")]] constinit
// Any TLS model other than initial-exec may allocate on a thread's first use of the variable.
#define LEAKLINE_PER_THREAD [[gnu::tls_model("initial-exec")]] constinit thread_local

namespace leakline {

inline constexpr auto kRelaxed = std::memory_order_relaxed;
inline constexpr auto kAcquire = std::memory_order_acquire;
inline constexpr auto kRelease = std::memory_order_release;

// For the ledger's fields, which are plain data to the reader.
template <class T>
std::atomic_ref<T> atomically(T& value) {
  return std::atomic_ref<T>(value);
}

inline uintptr_t address_of(const volatile void* pointer) {
  return reinterpret_cast<uintptr_t>(pointer);
}

template <class T = void>
T* pointer_to(uintptr_t address) {
  return reinterpret_cast<T*>(address);
}

// Reads another program's structure, whose type we do not have.
template <class T = uintptr_t>
T peek(uintptr_t address) {
  T value;
  __builtin_memcpy(&value, pointer_to(address), sizeof value);
  return value;
}

constexpr uintptr_t round_up(uintptr_t value, uintptr_t unit) {
  return (value + unit - 1) / unit * unit;
}
constexpr uintptr_t page_of(uintptr_t address) { return address & ~(arch::kPage - 1); }

struct Span {
  uintptr_t begin = 0;
  uintptr_t end = 0;
  [[nodiscard]] bool contains(uintptr_t address) const { return address - begin < end - begin; }
};

namespace sys {

template <class... Arguments>
long call(long number, Arguments... arguments) {
  [[maybe_unused]] const auto as_word = [](auto value) {
    if constexpr (std::is_pointer_v<decltype(value)> || std::is_null_pointer_v<decltype(value)>) {
      return reinterpret_cast<long>(value);
    } else {
      return static_cast<long>(value);
    }
  };
  const std::array<long, 6> words = {as_word(arguments)...};
  return arch::system_call(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

inline int process_id() { return static_cast<int>(call(SYS_getpid)); }
inline int thread_id() { return static_cast<int>(call(SYS_gettid)); }

inline bool status_of(int fd, struct stat& status) { return call(SYS_fstat, fd, &status) == 0; }
inline long status_at(int folder, const char* path, struct stat& status, int flags = 0) {
  return call(SYS_newfstatat, folder, path, &status, flags);
}
inline bool is_open(int fd) { return call(SYS_fcntl, fd, F_GETFD) >= 0; }

inline uint64_t soft_limit(int resource) {
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  call(SYS_prlimit64, 0, resource, nullptr, &limit);
  return limit.rlim_cur;
}

// Passes the address to rt_sigprocmask as the mask of an invalid request. The kernel reads the mask
// first, so it returns EFAULT for unreadable memory and EINVAL otherwise.
inline bool is_readable(uintptr_t address) {
  return address >= arch::kPage &&
         call(SYS_rt_sigprocmask, -1, address & ~uintptr_t{7}, nullptr, 8) == -EINVAL;
}

// Checks only the first and the last page of the span.
inline bool is_readable(Span span) {
  return is_readable(span.begin) &&
         (page_of(span.end - 1) == page_of(span.begin) || is_readable(span.end - 1));
}

inline void pause_briefly() {
  constexpr timespec kPause = {0, 100'000};
  call(SYS_nanosleep, &kPause, nullptr);
}

constexpr int64_t nanoseconds(const timespec& time) {
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

// In an old libc, clock_gettime crashes until libc has been initialised. So this starts as a raw
// system call, and our constructor replaces it with libc's function. It looks in libc itself, since
// a preloaded replacement such as faketime allocates.
using ReadClock = int(clockid_t, timespec*);
inline constinit std::atomic<ReadClock*> read_clock = +[](clockid_t clock, timespec* time) {
  return static_cast<int>(call(SYS_clock_gettime, clock, time));
};

inline int64_t now_ns(clockid_t clock = CLOCK_MONOTONIC) {
  timespec time;
  read_clock.load(std::memory_order_relaxed)(clock, &time);
  return nanoseconds(time);
}

// Polls until `done` or for about `limit_ns`, so that a stuck partner cannot hang the host.
template <class Condition>
bool wait_until(Condition done, int64_t limit_ns) {
  if (done()) return true;
  const int64_t deadline = now_ns() + limit_ns;
  for (int round = 0; !done(); ++round) {
    if (now_ns() > deadline) return false;
    round < 16 ? static_cast<void>(call(SYS_sched_yield)) : pause_briefly();
  }
  return true;
}

// For calls into code that is not ours.
class ErrnoKept {
 public:
  ErrnoKept() = default;
  ~ErrnoKept() { errno = saved_; }
  ErrnoKept(const ErrnoKept&) = delete;
  ErrnoKept& operator=(const ErrnoKept&) = delete;

 private:
  int saved_ = errno;
};

}  // namespace sys
}  // namespace leakline
