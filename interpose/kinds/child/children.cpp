#include "interpose/kinds/child/children.h"

#include <sys/wait.h>
#include <unistd.h>

#include "interpose/format/command_line.h"
#include "interpose/kinds/child/launched_program.h"
#include "interpose/ledger/resources.h"
#include "interpose/ledger/roster.h"
#include "interpose/sys/files.h"
#include "interpose/sys/side_stack.h"
#include "interpose/sys/text.h"
#include "interpose/tables/sparse_array.h"

namespace leakline::children {
namespace {

using ledger::resource;

LEAKLINE_PER_PROCESS SparseArray<std::atomic<Ref>, 22, 8, 7> by_pid;

bool is_our_child(int pid) {
  siginfo_t info{};
  return sys::call(SYS_waitid, P_PID, pid, &info, WEXITED | WNOHANG | WNOWAIT | __WALL, nullptr) !=
         -ECHILD;
}

void release(Ref ref) {
  if (ref == 0) return;
  Event().remove(resource(ref).cell, {1, 0});
  ledger::retire(ref);
}

// A process that a signal ends cannot say so itself.
void note_death(int pid, int killing_signal) {
  const Ref ref = ledger::new_resource(format::Role::death, "");
  if (ref == 0) return;
  resource(ref).number = pid;
  resource(ref).killing_signal = killing_signal;
  resource(ref).tick = ledger::now();
  ledger::publish(ref);
}

void close_launch(Ref launch, bool was_traced, int killing_signal) {
  was_traced ? ledger::retire(launch) : void(resource(launch).killing_signal = killing_signal);
}

}  // namespace

Ref site(CallSite caller) {
  if (!is_recording() || this_thread.in_vfork_child) return 0;
  roster::create();
  return Event().site(Kind::child, caller);
}

void started(int pid, Ref cell, Ref launch) {
  auto* entry = pid <= 0 || cell == 0 ? nullptr : by_pid.make(pid);
  const Ref ref = entry == nullptr ? 0 : ledger::new_resource(format::Role::child, "");
  if (ref == 0) return;
  resource(ref).cell = cell;
  resource(ref).number = pid;
  resource(ref).launch = launch;
  resource(ref).tick = ledger::now();
  ledger::publish(ref);
  Event().add(cell, {1, 0});
  release(entry->exchange(ref));
  // A SIGCHLD handler or another thread may have waited for it already.
  if (!is_our_child(pid)) reaped(pid, 0);
}

void reaped(int pid, int killing_signal) {
  auto* entry = pid <= 0 || this_thread.in_vfork_child ? nullptr : by_pid.find(pid);
  const Ref ref = entry == nullptr ? 0 : entry->exchange(0);
  if (ref == 0) return;
  if (const Ref launch = resource(ref).launch)
    close_launch(launch, roster::settle(pid), killing_signal);
  if (killing_signal != 0) note_death(pid, killing_signal);
  roster::cancel_exec(pid);  // an untraced program leaves its exec's token behind
  release(ref);
}

void reconcile() {
  if (process_total(Kind::child).count == 0) return;
  by_pid.for_each([](uint64_t pid, const std::atomic<Ref>& entry) {
    if (entry.load(kRelaxed) != 0 && !is_our_child(static_cast<int>(pid)))
      reaped(static_cast<int>(pid), 0);
  });
}

Ref note_launch(int pid, const char* path, const char* const* arguments,
                const char* const* environment) {
  Ref ref = 0;
  if (!is_tracing()) return ref;
  sys::on_side_stack([&] {
    Text<1024> command;
    const std::array<const char*, 2> program = {path, nullptr};
    launched::for_each_string(program.data(), [&](std::string_view text) { command << text; });
    format::CommandReader reader;
    launched::for_each_string(arguments, [&](std::string_view word) {
      const auto [kept, is_cut] = reader.next(word);
      command << format::kArgumentSeparator;
      ledger::has_trait(format::kKeepsValues) || !is_cut ? command << word
                                                         : command << kept << format::kHiddenValue;
    });
    ref = ledger::new_resource(format::Role::launch, command);
    if (ref == 0) return;
    resource(ref).number = pid;
    resource(ref).tick = ledger::now();
    const uint64_t job = ledger::header().identity.job;
    ledger::publish(ref, !launched::carries_preload(environment) ? format::kNoPreload
                         : launched::joins_job(environment, job) ? 0
                                                                 : format::kOtherJob);
  });
  return ref;
}

Ref offer_launch(int pid, const char* path, const char* const* arguments,
                 const char* const* environment) {
  const Ref launch = note_launch(pid, path, arguments, environment);
  if (launch != 0) roster::offer();
  return launch;
}

Ref offer_shell(const char* command) {
  if (command == nullptr || !is_tracing()) return 0;
  roster::create();
  const std::array<const char*, 4> arguments = {"sh", "-c", command, nullptr};
  const Ref launch = offer_launch(0, "/bin/sh", arguments.data(), environ);
  if (launch != 0) resource(launch).command_hash = roster::hash_of_command(command);
  return launch;
}

void cancel_launch(Ref launch) {
  if (launch != 0) roster::settle(0);
  ledger::retire(launch);
}

void shell_ended(Ref launch, int wait_status) {
  if (launch == 0) return;
  close_launch(launch, roster::settle_shell(resource(launch).command_hash),
               wait_status != -1 && WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : 0);
}

int pid_of_descriptor(int fd) {
  const Text<64> path("/proc/self/task/", sys::thread_id(), "/fdinfo/", fd);
  uint64_t pid = 0;
  sys::with_private_descriptors([&] {
    Text<1024> details;
    sys::read_file(path.c_str(), details);
    pid = sys::number_after(details, "\nPid:").value_or(0);
  });
  return static_cast<int>(pid);
}

bool is_forked_child(int pid) {
  const auto* entry = pid <= 0 ? nullptr : by_pid.find(pid);
  const Ref ref = entry == nullptr ? 0 : entry->load(kRelaxed);
  return ref != 0 && resource(ref).launch == 0;
}

}  // namespace leakline::children
