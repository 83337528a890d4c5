// Calls that start a child or wait for one.
#include <pty.h>
#include <sched.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdarg>
#include <cstdlib>

#include "interpose/kinds/child/children.h"
#include "interpose/kinds/child/signal_shield.h"
#include "interpose/kinds/fd/descriptors.h"
#include "interpose/ledger/resources.h"
#include "interpose/loader/linking.h"
#include "interpose/record/lifecycle_calls.h"
#include "interpose/sys/text.h"

namespace leakline {
namespace {

template <class Fork>
pid_t fork_with(bool resets_locks, CallSite caller, Fork real) {
  const Ref cell = children::site(caller);
  before_fork();
  const pid_t pid = real();
  pid == 0 ? start_forked_child(resets_locks) : children::started(pid, cell, 0);
  return pid;
}

// A file action may change the folder, and so which program a relative path names.
bool may_depend_on_folder(const signal_shield::Program& program) {
  if (!sys::is_readable(address_of(program.path))) return true;
  return program.path[0] != '/' && (!program.searches_path || contains(program.path, "/"));
}

// `real(attributes, pid)` starts the program, sets the pid and returns 0 or an errno value.
template <class Spawn>
int spawn_with(signal_shield::Program program, const posix_spawn_file_actions_t* actions,
               const posix_spawnattr_t* attributes, char* const* arguments, CallSite caller,
               Spawn real) {
  const Ref cell = children::site(caller);
  const Ref launch =
      cell == 0 ? 0 : children::offer_launch(0, program.path, arguments, program.environment);
  posix_spawnattr_t shielded;
  if (actions == nullptr || !may_depend_on_folder(program))
    attributes = signal_shield::add_to(attributes, program, shielded);
  pid_t pid = 0;
  const int error = real(attributes, pid);
  if (error != 0) {
    children::cancel_launch(launch);
    return error;
  }
  if (launch != 0) ledger::resource(launch).number = pid;
  children::started(pid, cell, launch);
  return 0;
}

int spawn_for_pid(decltype(posix_spawn)* real, pid_t* pid_out, signal_shield::Program program,
                  const posix_spawn_file_actions_t* actions, const posix_spawnattr_t* attributes,
                  char* const* arguments, CallSite caller) {
  return spawn_with(program, actions, attributes, arguments, caller,
                    [&](const posix_spawnattr_t* used, pid_t& pid) {
                      const int error = real(&pid, program.path, actions, used, arguments,
                                             const_cast<char* const*>(program.environment));
                      if (error == 0 && pid_out != nullptr) *pid_out = pid;
                      return error;
                    });
}

// glibc 2.39 added these, with the parameters of posix_spawn.
int spawn_for_descriptor(decltype(posix_spawn)* real, int* fd, signal_shield::Program program,
                         const posix_spawn_file_actions_t* actions,
                         const posix_spawnattr_t* attributes, char* const* arguments,
                         CallSite caller) {
  if (real == nullptr) return ENOSYS;
  return spawn_with(program, actions, attributes, arguments, caller,
                    [&](const posix_spawnattr_t* used, pid_t& pid) {
                      int own_fd = -1;
                      const int error = real(&own_fd, program.path, actions, used, arguments,
                                             const_cast<char* const*>(program.environment));
                      if (error != 0) return error;
                      pid = children::pid_of_descriptor(own_fd);
                      fd != nullptr ? * fd = descriptors::opened(own_fd, "pidfd", caller)
                                    : sys::call(SYS_close, own_fd);
                      return 0;
                    });
}

// The caller may not want the status, but we do.
template <class Wait>
pid_t wait_with(int* status_out, Wait real) {
  int own_status = 0;
  int* status = status_out != nullptr ? status_out : &own_status;
  const pid_t pid = real(status);
  if (pid > 0 && (WIFEXITED(*status) || WIFSIGNALED(*status))) {
    children::reaped(pid, WIFSIGNALED(*status) ? WTERMSIG(*status) : 0);
  }
  return pid;
}

// A vfork child can vfork again, with the same thread-local variables.
LEAKLINE_PER_THREAD int vfork_depth = 0;
LEAKLINE_PER_THREAD Ref vfork_cell = 0;

void enter_shared_child() { this_thread.in_vfork_child = ++vfork_depth > 0; }

void leave_shared_child(pid_t pid, Ref cell) {
  this_thread.in_vfork_child = --vfork_depth > 0;
  const Ref launch = std::exchange(children::vfork_launch, 0);
  if (vfork_depth == 0) children::started(pid, cell, launch);
}

}  // namespace

// The two halves of vfork, which is in arch_x86_64.S.
extern "C" void leakline_before_vfork() {
  if (vfork_depth == 0) vfork_cell = children::site(arch::caller());
  enter_shared_child();
}

extern "C" pid_t leakline_after_vfork(long result) {
  if (result != 0) leave_shared_child(static_cast<pid_t>(result), vfork_cell);
  if (result >= 0) return static_cast<pid_t>(result);
  errno = static_cast<int>(-result);
  return -1;
}

LEAKLINE_EXPORT pid_t fork() noexcept { return fork_with(true, arch::caller(), REAL(fork)); }

LEAKLINE_EXPORT pid_t _Fork() noexcept { return fork_with(false, arch::caller(), REAL(_Fork)); }

LEAKLINE_EXPORT int forkpty(int* master, char* name, const termios* settings,
                            const winsize* size) noexcept {
  // Before glibc 2.34 it is in libutil, and calls our hooks itself.
  if (!loader::landmarks.libc.contains(reinterpret_cast<uintptr_t>(REAL(forkpty))))
    return REAL(forkpty)(master, name, settings, size);
  const pid_t pid =
      fork_with(true, arch::caller(), [&] { return REAL(forkpty)(master, name, settings, size); });
  if (pid > 0) descriptors::opened_file(*master, "", descriptors::Request(), arch::caller());
  return pid;
}

// A child with memory of its own starts its ledger at its first event.
LEAKLINE_EXPORT int clone(int (*routine)(void*), void* stack, int flags, void* argument,
                          ...) noexcept {
  va_list rest;
  va_start(rest, argument);
  void* parent_id = va_arg(rest, void*);
  void* tls = va_arg(rest, void*);
  void* child_id = va_arg(rest, void*);
  va_end(rest);
  const Ref cell =
      (flags & (CLONE_THREAD | CLONE_PARENT)) == 0 ? children::site(arch::caller()) : 0;
  const bool like_vfork =
      (flags & (CLONE_VM | CLONE_VFORK | CLONE_FILES)) == (CLONE_VM | CLONE_VFORK);
  if ((flags & CLONE_VM) == 0) before_fork();
  if (like_vfork) enter_shared_child();
  const int pid = REAL(clone)(routine, stack, flags, argument, parent_id, tls, child_id);
  like_vfork ? leave_shared_child(pid, cell) : children::started(pid, cell, 0);
  return pid;
}

// The old versions run a script without "#!" through the shell, and the new ones refuse it.
#define SPAWN(alias, name, searches, separator, version)                                \
  LEAKLINE_VERSIONED(alias, name separator version)                                     \
  int alias(pid_t* pid, const char* path, const posix_spawn_file_actions_t* actions,    \
            const posix_spawnattr_t* attributes, char* const* arguments,                \
            char* const* environment) {                                                 \
    return spawn_for_pid(REAL_AS(decltype(::posix_spawn), name, version), pid,          \
                         {path, searches, environment}, actions, attributes, arguments, \
                         arch::caller());                                               \
  }
SPAWN(versioned_spawn, "posix_spawn", false, "@@", LEAKLINE_SPAWN_VERSION)
SPAWN(versioned_spawnp, "posix_spawnp", true, "@@", LEAKLINE_SPAWN_VERSION)
SPAWN(versioned_old_spawn, "posix_spawn", false, "@", LEAKLINE_OLD_SPAWN_VERSION)
SPAWN(versioned_old_spawnp, "posix_spawnp", true, "@", LEAKLINE_OLD_SPAWN_VERSION)

#define PIDFD_SPAWN(name, searches)                                                              \
  LEAKLINE_EXPORT int name(int* fd, const char* path, const posix_spawn_file_actions_t* actions, \
                           const posix_spawnattr_t* attributes, char* const* arguments,          \
                           char* const* environment) {                                           \
    return spawn_for_descriptor(REAL_AS(decltype(::posix_spawn), #name, ""), fd,                 \
                                {path, searches, environment}, actions, attributes, arguments,   \
                                arch::caller());                                                 \
  }
PIDFD_SPAWN(pidfd_spawn, false)
PIDFD_SPAWN(pidfd_spawnp, true)

LEAKLINE_EXPORT int system(const char* command) {
  const Ref launch = children::offer_shell(command);
  // The snapshot signal stays blocked until the command ends. So we do not block it if the program
  // has its own handler, which would be delayed.
  const bool may_shield = launch != 0 && !ledger::has_trait(format::kOwnSignalHandler);
  const signal_shield::Raised shield({may_shield ? "/bin/sh" : "", false, environ});
  const int status = REAL(system)(command);
  // -1 may also mean that the shell ran, and that its status was lost to an ignored SIGCHLD.
  status == -1 && errno != ECHILD ? children::cancel_launch(launch)
                                  : children::shell_ended(launch, status);
  return status;
}

LEAKLINE_EXPORT pid_t wait(int* status) { return wait_with(status, REAL(wait)); }

LEAKLINE_EXPORT pid_t waitpid(pid_t pid, int* status, int options) {
  return wait_with(status, [&](int* into) { return REAL(waitpid)(pid, into, options); });
}

LEAKLINE_EXPORT pid_t wait3(int* status, int options, rusage* usage) noexcept {
  return wait_with(status, [&](int* into) { return REAL(wait3)(into, options, usage); });
}

LEAKLINE_EXPORT pid_t wait4(pid_t pid, int* status, int options, rusage* usage) noexcept {
  return wait_with(status, [&](int* into) { return REAL(wait4)(pid, into, options, usage); });
}

LEAKLINE_EXPORT int waitid(idtype_t type, id_t id, siginfo_t* info_out, int options) {
  siginfo_t own_info{};
  siginfo_t* info = info_out != nullptr ? info_out : &own_info;
  const int result = REAL(waitid)(type, id, info, options);
  if (result != 0 || (options & WNOWAIT) != 0) return result;
  const bool killed = info->si_code == CLD_KILLED || info->si_code == CLD_DUMPED;
  if (killed || info->si_code == CLD_EXITED)
    children::reaped(info->si_pid, killed ? info->si_status : 0);
  return result;
}

}  // namespace leakline
