// The kernel's own signal calls, which also take the signals that glibc keeps for itself.
// May run in a signal handler.
#pragma once

#include "interpose/sys/raw.h"

namespace leakline::sys {

constexpr uint64_t signal_bit(int number) { return uint64_t{1} << (number - 1); }

// Returns this thread's previous mask.
inline uint64_t change_mask(int how, uint64_t signals) {
  uint64_t previous = 0;
  call(SYS_rt_sigprocmask, how, &signals, &previous, sizeof signals);
  return previous;
}

// Takes one of these blocked signals away, if one is pending.
inline void discard_pending(uint64_t signals) {
  const timespec at_once{};
  call(SYS_rt_sigtimedwait, &signals, nullptr, &at_once, sizeof signals);
}

using SignalHandler = void(int, siginfo_t*, void*);

struct KernelAction {
  SignalHandler* handler;
  unsigned long flags;
  void (*restorer)();
  uint64_t mask;

  // A handler that runs with every signal blocked.
  static KernelAction calling(SignalHandler* handler, unsigned long flags) {
    constexpr unsigned long kHasRestorer = 0x04000000;
    return {handler, flags | SA_SIGINFO | kHasRestorer, leakline_return_from_signal, ~uint64_t{0}};
  }
  // False for the default action and for an ignored signal.
  [[nodiscard]] bool has_handler() const { return reinterpret_cast<uintptr_t>(handler) > 1; }
};

// Either pointer may be null.
inline bool exchange_action(int number, const KernelAction* action, KernelAction* previous) {
  return call(SYS_rt_sigaction, number, action, previous, sizeof(uint64_t)) == 0;
}

// Blocks every signal, glibc's cancellation signal included.
class SignalsBlocked {
 public:
  SignalsBlocked() = default;
  ~SignalsBlocked() { change_mask(SIG_SETMASK, previous_); }
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;

 private:
  uint64_t previous_ = change_mask(SIG_SETMASK, ~uint64_t{0});
};

}  // namespace leakline::sys
