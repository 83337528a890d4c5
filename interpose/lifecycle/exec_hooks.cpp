// exec ends this ledger, and the new program starts one of its own if it can be traced.
#include <alloca.h>
#include <unistd.h>

#include <cstdarg>

#include "interpose/kinds/child/children.h"
#include "interpose/kinds/child/signal_shield.h"
#include "interpose/ledger/folder.h"
#include "interpose/ledger/resources.h"
#include "interpose/ledger/roster.h"
#include "interpose/lifecycle/folding.h"
#include "interpose/loader/linking.h"
#include "interpose/sys/side_stack.h"

namespace leakline {
namespace {

using Strings = char* const*;

void copy_out_if_elsewhere() {
  if (!ledger::folders().copies_out()) return;
  sys::with_private_descriptors([] {
    ledger::copy_out();
    roster::copy_out();
  });
}

// A vfork child shares its parent's memory, so the launch goes in the parent's ledger.
template <class Exec>
int exec_in_vfork_child(signal_shield::Program program, Strings arguments, Exec real) {
  children::vfork_launch =
      children::offer_launch(sys::process_id(), program.path, arguments, program.environment);
  const signal_shield::Raised shield(program);
  const int result = real();
  children::cancel_launch(std::exchange(children::vfork_launch, 0));
  return result;
}

template <class Exec>
int exec_with(const char* path, bool searches_path, Strings arguments, Strings environment,
              Exec real) {
  const signal_shield::Program program = {path, searches_path, environment};
  if (this_thread.in_vfork_child) return exec_in_vfork_child(program, arguments, real);
  bool folds = false;
  if (is_tracing()) sys::on_side_stack([&] { folds = may_fold_at_exec(); });
  const Ref launch = children::note_launch(sys::process_id(), path, arguments, environment);
  if (launch != 0) {
    atomically(ledger::header().last_event).store(ledger::now(), kRelaxed);
    roster::announce_exec(folds);
    copy_out_if_elsewhere();
  }
  const signal_shield::Raised shield(program);
  const int result = real();
  if (launch != 0) {
    roster::cancel_exec(sys::process_id());
    ledger::retire(launch);
    copy_out_if_elsewhere();
  }
  return result;
}

int exec_path(const char* path, Strings arguments, Strings environment) {
  return exec_with(path, false, arguments, environment,
                   [&] { return REAL(execve)(path, arguments, environment); });
}

int exec_searching(const char* file, Strings arguments, Strings environment) {
  return exec_with(file, true, arguments, environment,
                   [&] { return REAL(execvpe)(file, arguments, environment); });
}

int exec_list(int (*exec)(const char*, Strings, Strings), const char* path, const char* first,
              va_list rest, bool has_environment) {
  va_list counted;
  va_copy(counted, rest);
  size_t count = 1;
  for (const char* argument = first; argument != nullptr; ++count)
    argument = va_arg(counted, char*);
  va_end(counted);
  // A vfork child may not allocate.
  auto* arguments = static_cast<char**>(alloca(count * sizeof(char*)));
  arguments[0] = const_cast<char*>(first);
  for (size_t i = 1; i < count; ++i) arguments[i] = va_arg(rest, char*);
  return exec(path, arguments, has_environment ? va_arg(rest, Strings) : environ);
}

}  // namespace

LEAKLINE_EXPORT int execve(const char* path, Strings arguments, Strings environment) noexcept {
  return exec_path(path, arguments, environment);
}

LEAKLINE_EXPORT int execv(const char* path, Strings arguments) noexcept {
  return exec_path(path, arguments, environ);
}

LEAKLINE_EXPORT int execvpe(const char* file, Strings arguments, Strings environment) noexcept {
  return exec_searching(file, arguments, environment);
}

LEAKLINE_EXPORT int execvp(const char* file, Strings arguments) noexcept {
  return exec_searching(file, arguments, environ);
}

LEAKLINE_EXPORT int fexecve(int fd, Strings arguments, Strings environment) noexcept {
  return exec_with("", false, arguments, environment,
                   [&] { return REAL(fexecve)(fd, arguments, environment); });
}

LEAKLINE_EXPORT int execveat(int folder, const char* path, Strings arguments, Strings environment,
                             int flags) noexcept {
  // The launch record and the signal shield resolve a relative path from the current folder, so
  // they get no path if it is relative to another.
  const bool is_plain =
      folder == AT_FDCWD || (sys::is_readable(address_of(path)) && path[0] == '/');
  return exec_with(is_plain ? path : "", false, arguments, environment,
                   [&] { return REAL(execveat)(folder, path, arguments, environment, flags); });
}

#define EXEC_LIST(name, exec, has_environment)                                  \
  LEAKLINE_EXPORT int name(const char* path, const char* first, ...) noexcept { \
    va_list rest;                                                               \
    va_start(rest, first);                                                      \
    const int result = exec_list(exec, path, first, rest, has_environment);     \
    va_end(rest);                                                               \
    return result;                                                              \
  }
EXEC_LIST(execl, exec_path, false)
EXEC_LIST(execle, exec_path, true)
EXEC_LIST(execlp, exec_searching, false)

}  // namespace leakline
