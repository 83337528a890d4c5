#include "interpose/monitor/snapshot_signal.h"

#include "interpose/format/settings.h"
#include "interpose/kinds/child/children.h"
#include "interpose/kinds/child/signal_shield.h"
#include "interpose/loader/linking.h"
#include "interpose/monitor/snapshot.h"
#include "interpose/record/event.h"

extern "C" sighandler_t bsd_signal(int, sighandler_t) noexcept;

namespace leakline {
namespace {

using Action = struct sigaction;
using SetHandler = sighandler_t(int, sighandler_t);

constinit int snapshot_signal = 0;

// A ring, so that a handler can read the program's action while another thread replaces it.
constinit std::array<Action, 8> host_actions{};
constinit std::atomic<unsigned> next_action = 0;
constinit std::atomic<const Action*> host_action = host_actions.data();

int set_host_action(const Action& action);

// This process, or one that runs the same program because one of them forked the other.
bool is_same_program(int pid) {
  if (pid == sys::process_id()) return true;
  if (this_thread.in_vfork_child || !is_tracing()) return false;
  const format::Identity& self = ledger::header().identity;
  return (self.forked_from != 0 && pid == self.parent_pid) || children::is_forked_child(pid);
}

// A program that listens for the signal may use it among its own threads, timers and workers.
bool asks_for_snapshot(const siginfo_t& info, bool program_listens) {
  if (info.si_code == SI_QUEUE && info.si_value.sival_int == format::kForwardedSignalValue)
    return false;
  const bool was_sent =
      info.si_code == SI_USER || info.si_code == SI_QUEUE || info.si_code == SI_TKILL;
  return !program_listens || (was_sent && !is_same_program(info.si_pid));
}

void on_signal(int number, siginfo_t* info, void* context) {
  const Action& action = *host_action.load(kAcquire);  // pairs with set_host_action()
  auto* handler = action.sa_sigaction;
  const bool has_handler = action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
  if (has_handler && (action.sa_flags & SA_RESETHAND) != 0) set_host_action({});
  // A program that chains to the handler that it found may pass no details.
  if (!sys::is_readable(address_of(info)) || asks_for_snapshot(*info, has_handler)) take_snapshot();
  if (has_handler) handler(number, info, context);
}

void tell_ledger(bool has_handler) {
  if (!is_tracing()) return;
  auto traits = atomically(ledger::header().traits);
  has_handler ? traits.fetch_or(format::kOwnSignalHandler)
              : traits.fetch_and(~format::kOwnSignalHandler);
}

int set_host_action(const Action& action) {
  // An ignored signal must not interrupt anything, and stays ignored across exec.
  if (action.sa_handler == SIG_IGN) return REAL(sigaction)(snapshot_signal, &action, nullptr);
  if (this_thread.in_vfork_child) {
    // Our variables are the parent's, so this child gets a handler that needs none.
    Action own = action;
    if (own.sa_handler == SIG_DFL) own.sa_handler = [](int /*number*/) {};
    return REAL(sigaction)(snapshot_signal, &own, nullptr);
  }
  Action& stored = host_actions[(next_action.fetch_add(1, kRelaxed) + 1) % host_actions.size()];
  stored = action;
  host_action.store(&stored, kRelease);
  tell_ledger(action.sa_handler != SIG_DFL);
  Action ours = action;
  ours.sa_sigaction = on_signal;
  ours.sa_flags = SA_SIGINFO | (action.sa_handler == SIG_DFL
                                    ? SA_RESTART | SA_ONSTACK
                                    : action.sa_flags & ~static_cast<int>(SA_RESETHAND));
  return REAL(sigaction)(snapshot_signal, &ours, nullptr);
}

Action get_host_action() {
  Action action{};
  REAL(sigaction)(snapshot_signal, nullptr, &action);
  return action.sa_sigaction == on_signal ? *host_action.load(kAcquire) : action;
}

// signal() and its variants each choose their own flags. So the real call runs first, and then we
// save the action that it set and reinstall our handler.
sighandler_t set_handler(SetHandler* real, int number, sighandler_t handler) {
  if (number != snapshot_signal || number == 0) return real(number, handler);
  const sighandler_t previous = get_host_action().sa_handler;
  // With the default in force, even briefly, a snapshot would kill the program.
  const sighandler_t result = real(number, handler == SIG_DFL ? SIG_IGN : handler);
  if (result == SIG_ERR) return result;
  set_host_action(handler == SIG_DFL ? Action{} : get_host_action());
  return result == SIG_HOLD ? result : previous;
}

// A program that blocks the signal and waits for it, as Julia does, runs no handler.
int after_wait(int number, const siginfo_t& info) {
  if (number == snapshot_signal && number > 0 && asks_for_snapshot(info, true)) take_snapshot();
  return number;
}

bool includes_snapshot_signal(const sigset_t* signals) {
  return snapshot_signal != 0 && sys::is_readable(address_of(signals)) &&
         sigismember(signals, snapshot_signal) == 1;
}

template <class Wait>
int wait_with(const sigset_t* signals, siginfo_t* info_out, Wait real) {
  if (includes_snapshot_signal(signals)) tell_ledger(true);
  siginfo_t own_info{};
  siginfo_t* info = info_out != nullptr ? info_out : &own_info;
  return after_wait(real(info), *info);
}

}  // namespace

void take_over_signal(int number) {
  snapshot_signal = number;
  if (number == 0) return;
  set_host_action(get_host_action());
  signal_shield::lower(number);
}

LEAKLINE_EXPORT int sigaction(int number, const Action* action, Action* previous) noexcept {
  if (number != snapshot_signal || number == 0) return REAL(sigaction)(number, action, previous);
  const Action before = get_host_action();
  const int result = action == nullptr ? 0 : set_host_action(*action);
  if (result == 0 && previous != nullptr) *previous = before;
  return result;
}

#define SETS_HANDLER(name)                                                       \
  LEAKLINE_EXPORT sighandler_t name(int number, sighandler_t handler) noexcept { \
    return set_handler(REAL_AS(SetHandler, #name, ""), number, handler);         \
  }
SETS_HANDLER(signal)
SETS_HANDLER(bsd_signal)
SETS_HANDLER(sysv_signal)
SETS_HANDLER(__sysv_signal)
SETS_HANDLER(sigset)

LEAKLINE_EXPORT int sigwaitinfo(const sigset_t* signals, siginfo_t* info) {
  return wait_with(signals, info,
                   [&](siginfo_t* into) { return REAL(sigwaitinfo)(signals, into); });
}

LEAKLINE_EXPORT int sigtimedwait(const sigset_t* signals, siginfo_t* info, const timespec* limit) {
  return wait_with(signals, info,
                   [&](siginfo_t* into) { return REAL(sigtimedwait)(signals, into, limit); });
}

LEAKLINE_EXPORT int sigwait(const sigset_t* signals, int* number) {
  if (!includes_snapshot_signal(signals)) return REAL(sigwait)(signals, number);
  // Only sigwaitinfo tells who sent the signal.
  int received = -1;
  do received = sigwaitinfo(signals, nullptr);
  while (received < 0 && errno == EINTR);
  if (received < 0) return errno;
  *number = received;
  return 0;
}

}  // namespace leakline
