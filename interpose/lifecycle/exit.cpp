#include "interpose/lifecycle/exit.h"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "interpose/kinds/heap/heap.h"
#include "interpose/ledger/folder.h"
#include "interpose/ledger/roster.h"
#include "interpose/lifecycle/exit_report.h"
#include "interpose/lifecycle/folding.h"
#include "interpose/lifecycle/tools.h"
#include "interpose/loader/linking.h"
#include "interpose/monitor/pulse.h"
#include "interpose/record/lifecycle_calls.h"
#include "interpose/scan/lost.h"
#include "interpose/stack/libunwind.h"
#include "interpose/sys/console.h"

namespace leakline {
namespace {

LEAKLINE_PER_PROCESS std::atomic<bool> finishing = false;
constinit int quick_exit_status = 0;

Span libc_function(const char* name) { return loader::landmarks.libc_symbols.extent(name); }

// libc keeps these until the very end, and the program has no way to free them.
void forget_standard_buffers() {
  constexpr int kUsersBuffer = 1;
  for (const char* name : {"_IO_2_1_stdin_", "_IO_2_1_stdout_", "_IO_2_1_stderr_"}) {
    const auto* stream = pointer_to<FILE>(loader::landmarks.libc_symbols.address(name));
    if (stream != nullptr && (stream->_flags & kUsersBuffer) == 0)
      heap::drop(heap::take(stream->_IO_buf_base));
  }
}

void close_ledger(int exit_status) {
  sys::with_private_descriptors([&] {
    if (!fold_at_exit(exit_status) && (tools::summarize_at_exit() || ledger::copy_out() == 0) &&
        ledger::folders().copies_out())
      ledger::remove_live_file();
    roster::copy_out();
  });
}

// `exit_function` is where the program's own frames end.
[[gnu::always_inline]] inline void finish(int status, Span exit_function) {
  if (this_thread.in_vfork_child || !is_tracing() || finishing.exchange(true)) return;
  arch::Registers here{};
  leakline_save_registers(here.data());
  sys::on_side_stack([&] {
    format::Header& header = ledger::header();
    take_pulse_now();
    next_pulse.store(UINT32_MAX, kRelaxed);
    if (header.teardown == 0) header.teardown = std::max(ledger::now(), 1U);
    atomically(header.last_event).store(ledger::now(), kRelaxed);
    if (ledger::has_trait(format::kExactMode))
      find_lost_blocks(stack::unwind_past(here, exit_function, 0).value_or(here));
    forget_standard_buffers();
    header.exit_status = status & 0xff;
    ledger::add_trait(format::kExited);
    close_ledger(header.exit_status);
    if (ledger::has_trait(format::kFirstProcess)) print_exit_report();
  });
}

}  // namespace

void register_exit_handlers() {
  on_exit([](int status, void* /*unused*/) { finish(status, libc_function("exit")); }, nullptr);
  at_quick_exit([] { finish(quick_exit_status, libc_function("quick_exit")); });
}

void before_stderr_closes(CallSite caller) {
  if (this_thread.in_vfork_child || !is_tracing() || !ledger::has_trait(format::kFirstProcess))
    return;
  if (console::descriptor() != STDERR_FILENO || finishing.load(kRelaxed)) return;
  Event event;
  const Span exit = libc_function("exit");
  if (!std::ranges::any_of(event.walk(caller),
                           [&](const auto& frame) { return exit.contains(frame.pc - 1); }))
    return;
  // Out of the way of any file that the remaining handlers open.
  const auto first =
      static_cast<int>(std::min<uint64_t>(sys::soft_limit(RLIMIT_NOFILE), 1024) * 3 / 4);
  const long copy = sys::call(SYS_fcntl, STDERR_FILENO, F_DUPFD_CLOEXEC, first);
  if (copy > STDERR_FILENO) console::use_descriptor(static_cast<int>(copy));
}

LEAKLINE_EXPORT void _exit(int status) {
  finish(status, loader::landmarks.self);
  REAL_AS(void(int), "_exit", "")(status);
  __builtin_unreachable();
}

LEAKLINE_EXPORT void _Exit(int status) noexcept {
  finish(status, loader::landmarks.self);
  REAL_AS(void(int), "_Exit", "")(status);
  __builtin_unreachable();
}

// The old version also runs thread-local destructors.
#define QUICK_EXIT(alias, separator, version)                                        \
  LEAKLINE_VERSIONED(alias, "quick_exit" separator version) void alias(int status) { \
    quick_exit_status = status;                                                      \
    REAL_AS(void(int), "quick_exit", version)(status);                               \
  }
QUICK_EXIT(versioned_quick_exit, "@@", "GLIBC_2.24")
QUICK_EXIT(versioned_old_quick_exit, "@", LEAKLINE_OLD_QUICK_EXIT_VERSION)

}  // namespace leakline
