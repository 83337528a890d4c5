#include "interpose/lifecycle/exit_report.h"

#include <sys/wait.h>
#include <unistd.h>

#include "interpose/ledger/folder.h"
#include "interpose/loader/linking.h"
#include "interpose/monitor/snapshot.h"
#include "interpose/record/event.h"
#include "interpose/sys/files.h"
#include "interpose/sys/side_stack.h"
#include "interpose/sys/signals.h"

namespace leakline {
namespace {

// Beside the library, or in the bin of its prefix, whose library folder may be two levels deep.
bool find_command(Path& command) {
  Path library;
  sys::with_private_descriptors([&] {
    const sys::File file(loader::landmarks.own_path, O_PATH);
    sys::read_link(Text<48>("/proc/thread-self/fd/", file.fd()).c_str(), library);
  });
  return !library.empty() &&
         std::ranges::any_of(std::array{"/", "/../bin/", "/../../bin/"}, [&](const char* way) {
           command = Path(folder_of(library), way, "leakline");
           struct stat status {};
           return sys::status_at(AT_FDCWD, command.c_str(), status) == 0 && S_ISREG(status.st_mode);
         });
}

// The program's library path and preloads are not meant for the command.
std::array<const char*, 16> command_environment() {
  std::array<const char*, 16> kept{};
  size_t count = 0;
  for (char** entry = environ; entry != nullptr && *entry != nullptr && count + 1 < kept.size();
       ++entry) {
    const std::string_view name = before(*entry, std::string_view(*entry).find('='));
    if (name == "NO_COLOR" || name == "TERM" || name == "HOME") kept[count++] = *entry;
  }
  return kept;
}

bool run_command(int output) {
  Path command;
  if (!find_command(command)) return false;
  const Text<32> job("--job=", ledger::header().identity.job);
  const std::array<const char*, 5> arguments = {"leakline", "report", job.c_str(),
                                                ledger::folders().trace.c_str()};
  const auto environment = command_environment();
  const long pid = sys::spawn([&] {
    for (const int fd : {STDOUT_FILENO, STDERR_FILENO}) sys::call(SYS_dup3, output, fd, 0);
    sys::call(SYS_close_range, STDERR_FILENO + 1, ~0U, 0);
    sys::call(SYS_execve, command.c_str(), arguments.data(), environment.data());
  });
  if (pid < 0) return false;
  // If the program ignores SIGCHLD, this still waits but learns no status.
  int status = 0;
  sys::call(SYS_wait4, pid, &status, __WALL, nullptr);
  sys::discard_pending(sys::signal_bit(SIGCHLD));
  return status == 0;
}

}  // namespace

void print_exit_report() {
  const int output = console::descriptor();
  if (output < 0 || !sys::is_open(output) || run_command(output)) return;
  console::say(console::Line("outstanding in process ", sys::process_id(), " at exit"));
  say_totals(process_totals(), nullptr);
  console::say(console::Line("the trace is in ", ledger::folders().trace));
}

}  // namespace leakline
