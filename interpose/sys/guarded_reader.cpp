#include "interpose/sys/guarded_reader.h"

namespace leakline::sys {
namespace {

constexpr std::array<int, 2> kFaults = {SIGSEGV, SIGBUS};

LEAKLINE_PER_PROCESS std::array<KernelAction, kFaults.size()> hosts_actions{};

KernelAction& hosts_action(int number) { return hosts_actions[number == kFaults[0] ? 0 : 1]; }

void on_fault(int number, siginfo_t* info, void* context) {
  const bool was_sent = info->si_code <= 0;
  if (!was_sent && arch::skip_faulting_copy(*static_cast<ucontext_t*>(context))) return;
  // This signal did not come from our copy, so it goes to the host's action. A thread that is still
  // running has faulted, or the signal was sent.
  const KernelAction& hosts = hosts_action(number);
  if (hosts.has_handler()) return hosts.handler(number, info, context);
  if (was_sent && hosts.handler != nullptr) return;  // it is ignored
  exchange_action(number, &hosts, nullptr);
  if (was_sent) call(SYS_tgkill, process_id(), thread_id(), number);
}

}  // namespace

GuardedReader::GuardedReader() {
  // Without SA_ONSTACK, since the frames that called exit may lie on the alternate stack.
  const auto ours = KernelAction::calling(on_fault, SA_RESTART);
  for (const int number : kFaults) exchange_action(number, &ours, &hosts_action(number));
  previous_mask_ = change_mask(SIG_UNBLOCK, signal_bit(SIGSEGV) | signal_bit(SIGBUS));
}

GuardedReader::~GuardedReader() {
  change_mask(SIG_SETMASK, previous_mask_);
  for (const int number : kFaults) exchange_action(number, &hosts_action(number), nullptr);
}

}  // namespace leakline::sys
