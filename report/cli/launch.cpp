#include "report/cli/launch.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <random>
#include <thread>

#include "interpose/format/settings.h"
#include "report/cli/job_environment.h"
#include "report/cli/log.h"
#include "report/read/writers.h"

namespace leakline::cli {
namespace {

uint64_t random_id() {
  std::random_device source;
  return std::uniform_int_distribution<uint64_t>(1)(source);
}

// Faults are our own, and the job-control signals stop us along with the command.
sigset_t passed_signals() {
  sigset_t signals;
  sigfillset(&signals);
  for (const int own : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTSTP, SIGTTIN, SIGTTOU})
    sigdelset(&signals, own);
  return signals;
}

// Not posix_spawn, which would neither run a script that lacks "#!" nor pass on an ignored SIGCHLD.
pid_t start(const std::vector<std::string>& command, const sigset_t& mask) {
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (const std::string& argument : command)
    arguments.push_back(const_cast<char*>(argument.c_str()));
  arguments.push_back(nullptr);
  const auto on_child_end = signal(SIGCHLD, SIG_DFL);
  std::array<int, 2> errors{};
  const pid_t pid = pipe2(errors.data(), O_CLOEXEC) == 0 ? fork() : -1;
  if (pid == 0) {
    static_cast<void>(signal(SIGCHLD, on_child_end));
    sigprocmask(SIG_SETMASK, &mask, nullptr);
    execvp(arguments[0], arguments.data());
    _exit(write(errors[1], &errno, sizeof errno) > 0 ? 127 : 126);
  }
  int error = errno;
  if (pid > 0) {
    close(errors[1]);
    const Descriptor reader(errors[0]);
    if (read(reader.get(), &error, sizeof error) <= 0) return pid;
    waitpid(pid, nullptr, 0);
  }
  throw CannotStart("cannot run " + command[0] + ": " + std::strerror(error),
                    error == ENOENT ? 127 : 126);
}

class Supervisor {
 public:
  Supervisor(pid_t pid, Selection selection) : pid_(pid), selection_(std::move(selection)) {}

  int wait(const sigset_t& signals,
           const std::function<void(const Selection&)>& on_snapshot) const {
    const int for_snapshot =
        format::parse_signal(variable(format::kSignalVariable)).value_or(SIGUSR1);
    int status = 0;
    while (waitpid(pid_, &status, WNOHANG) != pid_) {
      siginfo_t info{};
      const int number = sigwaitinfo(&signals, &info);
      if (number == for_snapshot) {
        take_snapshot(number, on_snapshot);
      } else if (number > 0 && number != SIGCHLD && is_only_for_us(info)) {
        kill(pid_, number);
      }
    }
    return status;
  }

  // Helpers such as Python's resource tracker clean up just after the command has ended.
  void wait_for_stragglers() const {
    using std::chrono::milliseconds;
    for (milliseconds pause(5); pause < milliseconds(1000); pause = pause * 3 / 2) {
      if (std::ranges::none_of(processes(), [](const auto& process) { return process.second; }))
        return;
      std::this_thread::sleep_for(pause);
    }
  }

  [[nodiscard]] bool was_traced() const {
    return std::ranges::any_of(
        processes(), [&](const auto& process) { return process.first.identity.pid == pid_; });
  }

 private:
  [[nodiscard]] std::vector<std::pair<format::Header, bool>> processes() const {
    if (!fs::is_directory(selection_.folders.front())) return {};
    return roll_call(selection_.folders.front(), *selection_.job);
  }

  // The terminal's signals go to its whole foreground group, and SIGPIPE is from our own writes.
  [[nodiscard]] bool is_only_for_us(const siginfo_t& info) const {
    const bool from_terminal =
        info.si_code == SI_KERNEL &&
        (info.si_signo == SIGINT || info.si_signo == SIGQUIT || info.si_signo == SIGWINCH);
    return info.si_pid != getpid() && (!from_terminal || getpgid(pid_) != getpgrp());
  }

  void take_snapshot(int number, const std::function<void(const Selection&)>& on_snapshot) const {
    try {
      Selection at = selection_;
      at.at = save_snapshot(selection_.folders.front(), selection_.job);
      // The command's own handler still runs, as for a scheduler's warning.
      const bool wants_signal = std::ranges::any_of(processes(), [&](const auto& process) {
        return process.second && process.first.identity.pid == pid_ &&
               (process.first.traits & format::kOwnSignalHandler) != 0;
      });
      if (wants_signal) sigqueue(pid_, number, {.sival_int = format::kForwardedSignalValue});
      on_snapshot(at);
    } catch (const std::runtime_error& why) {
      log_warning(std::string("no snapshot: ") + why.what());
    }
  }

  pid_t pid_;
  Selection selection_;
};

format::Identity identify(uint64_t job) {
  format::Identity identity{};
  identity.id = random_id();
  identity.job = job;
  identity.boot = own_boot();
  identity.start_unix_ns = clock_ns(CLOCK_REALTIME);
  identity.start_monotonic_ns = clock_ns(CLOCK_MONOTONIC);
  identity.parent_pid = getpid();
  identity.rank = -1;
  struct stat pids {};
  if (stat("/proc/self/ns/pid", &pids) == 0) identity.pid_namespace = pids.st_ino;
  gethostname(identity.host.data(), identity.host.size() - 1);
  return identity;
}

}  // namespace

Outcome launch(const LaunchOptions& options,
               const std::function<void(const Selection&)>& on_snapshot) {
  const fs::path folder = make_trace_folder(options.folder);
  const uint64_t job = random_id();
  export_job(options, folder, job);
  format::Identity identity = identify(job);

  const sigset_t signals = passed_signals();
  sigset_t mask;
  sigprocmask(SIG_BLOCK, &signals, &mask);
  try {
    identity.pid = start(options.command, mask);
  } catch (const CannotStart&) {
    rmdir(folder.c_str());
    throw;
  }
  Outcome outcome{{{folder}, job, {}, {}}};
  const Supervisor supervisor(identity.pid, outcome.selection);
  outcome.status = supervisor.wait(signals, on_snapshot);

  // A late signal that was meant for the job must not cost the report, but the user can still stop
  // us.
  sigset_t interrupts;
  sigemptyset(&interrupts);
  for (const int number : {SIGINT, SIGTERM}) sigaddset(&interrupts, number);
  const timespec at_once{};
  while (sigtimedwait(&interrupts, nullptr, &at_once) > 0) {
  }
  sigprocmask(SIG_UNBLOCK, &interrupts, nullptr);

  supervisor.wait_for_stragglers();
  try {
    collect_live_ledgers(folder, job);
    const int status =
        WIFEXITED(outcome.status) ? WEXITSTATUS(outcome.status) : 128 + WTERMSIG(outcome.status);
    if (!supervisor.was_traced()) save_untraced(folder, identity, options.command, status);
  } catch (const std::runtime_error& why) {
    log_warning(why.what());
  }
  return outcome;
}

}  // namespace leakline::cli
