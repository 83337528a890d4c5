#include "report/cli/supervisor.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <bit>
#include <cstring>
#include <utility>

#include "interpose/format/settings.h"
#include "report/cli/job_environment.h"
#include "report/cli/process_status.h"
#include "report/cli/shared_with_children.h"

namespace leakline::cli {
namespace {

// How far apart the signals may arrive that one sender sends to each of the job's processes.
constexpr std::chrono::milliseconds kSpread(100);

constexpr auto kInGroup = static_cast<size_t>(SignalProbe::Group::ours);
constexpr auto kOutside = static_cast<size_t>(SignalProbe::Group::its_own);

bool is_stop(int number) { return number == SIGTSTP || number == SIGTTIN || number == SIGTTOU; }

CannotStart cannot_start(const std::string& program, int error) {
  return {"cannot run " + program + ": " + std::strerror(error), error == ENOENT ? 127 : 126};
}

// Returns why it failed. Unlike posix_spawn, execvp runs a script that lacks "#!".
int execute(const std::vector<std::string>& command) {
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (const std::string& argument : command)
    arguments.push_back(const_cast<char*>(argument.c_str()));
  arguments.push_back(nullptr);
  restore_hidden_variables();
  execvp(arguments[0], arguments.data());
  return errno;
}

// While the supervisor is stopped, it can neither notice that its job was continued nor pass on the
// SIGSTOP that stopped it. So a probe does both.
void keep_in_step(pid_t supervisor, pid_t job, const std::atomic<bool>& stopped_for_job) {
  if (!is_stopped(supervisor) || is_stopped(job)) return;
  if (stopped_for_job) {
    kill(supervisor, SIGCONT);
  } else if (is_stopped(supervisor)) {
    kill(job, SIGSTOP);
    if (!is_stopped(supervisor)) kill(job, SIGCONT);
  }
}

}  // namespace

void become(const std::vector<std::string>& command) {
  throw cannot_start(command[0], execute(command));
}

Supervisor::Supervisor(const std::vector<std::string>& command)
    : stopped_for_job_(share_with_children<std::atomic<bool>>()) {
  // A fault of our own still ends us, since the kernel unblocks the signal for that.
  sigfillset(&signals_);
  sigset_t mask;
  sigprocmask(SIG_BLOCK, &signals_, &mask);
  const auto on_child_end = signal(SIGCHLD, SIG_DFL);
  const auto restore_signals = [&] {
    static_cast<void>(signal(SIGCHLD, on_child_end));
    sigprocmask(SIG_SETMASK, &mask, nullptr);
  };
  try {
    start(command, restore_signals);
  } catch (...) {
    restore_signals();
    throw;
  }
}

void Supervisor::start(const std::vector<std::string>& command,
                       const std::function<void()>& restore_signals) {
  const auto cannot_watch = [](int error) {
    return std::system_error(error, std::generic_category(), "cannot watch a job");
  };
  std::array<int, 2> ends{};
  if (received_.emplace(signalfd(-1, &signals_, SFD_NONBLOCK | SFD_CLOEXEC)).get() < 0 ||
      socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw cannot_watch(errno);
  const Descriptor channel(ends[0]);
  const pid_t self = getpid();
  int error = 0;
  if ((job_ = fork()) == 0) {
    close(ends[0]);
    // SIGKILL is the one signal that we cannot pass on.
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    // A signal that came before the probes are there would reach the command twice.
    if (getppid() != self || read(ends[1], &error, sizeof error) <= 0) _exit(126);
    restore_signals();
    error = execute(command);
    _exit(write(ends[1], &error, sizeof error) > 0 ? 127 : 126);
  }
  error = errno;
  close(ends[1]);
  if (job_ < 0) throw cannot_watch(error);
  probes_[kInGroup].emplace(SignalProbe::Group::ours, signals_, command);
  probes_[kOutside].emplace(SignalProbe::Group::its_own, signals_, command,
                            [this, self] { keep_in_step(self, job_, *stopped_for_job_); });
  if (write(channel.get(), &error, sizeof error) <= 0 ||
      read(channel.get(), &error, sizeof error) <= 0)
    return;
  waitpid(job_, nullptr, 0);
  throw cannot_start(command[0], error);
}

int Supervisor::wait(int snapshot_signal, Observer& observer,
                     const std::function<void()>& on_observers_end) noexcept {
  while (!status_) {
    try {
      take_signals(snapshot_signal, observer);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next round tries again
    }
    const bool was_observed = observer.pid() != 0;
    reap(observer);
    if (was_observed && observer.pid() == 0) on_observers_end();
    if (status_) break;
    stop_like_the_job();

    std::array<pollfd, 4> sources = {{{received_->get(), POLLIN, 0},
                                      {probes_[kInGroup]->descriptor(), POLLIN, 0},
                                      {probes_[kOutside]->descriptor(), POLLIN, 0},
                                      {observer.descriptor(), POLLIN, 0}}};
    const auto left = held_.empty() ? std::chrono::seconds(60) : held_.front().due - Clock::now();
    poll(sources.data(), sources.size(),
         std::max<int>(std::chrono::ceil<std::chrono::milliseconds>(left).count(), 0));
    if (sources.back().revents != 0) observer.serve();
  }
  return *status_;
}

void Supervisor::take_signals(int snapshot_signal, const Observer& observer) {
  // Our own signals are read before the probes' reports, so that one report covers all the signals
  // that the kernel merged into it.
  for (signalfd_siginfo info{}; read(received_->get(), &info, sizeof info) > 0;) {
    const auto sender = static_cast<pid_t>(info.ssi_pid);
    // SIGPIPE from our own writes names us as its sender.
    if (info.ssi_signo == SIGCHLD || sender == getpid() || sender == probes_[kOutside]->pid())
      continue;
    hold(info);
    if (std::cmp_equal(info.ssi_signo, snapshot_signal) &&
        (sender != job_ || !listens_for(job_, snapshot_signal)))
      observer.request_snapshot();
  }
  const Clock::time_point now = Clock::now();
  read_probes(!held_.empty() && held_.front().due <= now);
  for (; !held_.empty() && held_.front().due <= now; held_.pop_front())
    pass_on(held_.front(), snapshot_signal);
}

void Supervisor::hold(const signalfd_siginfo& info) {
  const Clock::time_point now = Clock::now();
  Held held = {
      {static_cast<int>(info.ssi_signo), static_cast<pid_t>(info.ssi_pid)}, {}, now + kSpread};
  if (info.ssi_code == SI_QUEUE) held.value = std::bit_cast<sigval>(info.ssi_ptr);
  for (size_t probe = 0; probe < early_.size(); ++probe) {
    std::erase_if(early_[probe], [&](const auto& entry) { return entry.second < now; });
    held.probed[probe] = early_[probe].erase(held.what) != 0;
  }
  // As in the kernel, a stop and a continue cancel whichever of them is still pending.
  std::erase_if(held_, [&](const Held& other) {
    return (held.what.signal == SIGCONT && is_stop(other.what.signal)) ||
           (is_stop(held.what.signal) && other.what.signal == SIGCONT);
  });
  held_.push_back(held);
}

void Supervisor::read_probes(bool up_to_now) {
  for (size_t probe = 0; probe < probes_.size(); ++probe) {
    for (const ProbedSignal seen : probes_[probe]->sightings(up_to_now)) {
      bool is_early = true;
      for (Held& held : held_) {
        if (held.what == seen && !std::exchange(held.probed[probe], true)) is_early = false;
      }
      if (is_early) early_[probe][seen] = Clock::now() + kSpread;
    }
  }
}

void Supervisor::pass_on(const Held& held, int snapshot_signal) const {
  const int number = held.what.signal;
  const pid_t group = getpgid(job_);
  if (held.probed[kOutside] || (held.probed[kInGroup] && group == getpgrp())) return;
  if (number == snapshot_signal) {
    if (listens_for(job_, number))
      sigqueue(job_, number, {.sival_int = format::kForwardedSignalValue});
  } else if (held.value) {
    sigqueue(job_, number, *held.value);
  } else {
    // If the job has made its own process group, a signal to our group goes to all of that one, as
    // it would have without us.
    kill(held.probed[kInGroup] && group == job_ ? -job_ : job_, number);
  }
}

void Supervisor::reap(Observer& observer) {
  int status = 0;
  for (pid_t pid = 0; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
    if (pid == job_) status_ = status;
    if (pid == observer.pid()) observer.note_end(status);
  }
}

void Supervisor::stop_like_the_job() {
  sigset_t pending;
  sigpending(&pending);
  const auto continues = [](const Held& held) { return held.what.signal == SIGCONT; };
  if (sigismember(&pending, SIGCONT) == 1 || std::ranges::any_of(held_, continues)) return;
  siginfo_t stop{};
  if (waitid(P_PID, job_, &stop, WSTOPPED | WNOHANG) != 0 || stop.si_code != CLD_STOPPED) return;
  *stopped_for_job_ = true;
  take_default_action(stop.si_status);
  *stopped_for_job_ = false;
}

void take_default_action(int number) {
  static_cast<void>(signal(number, SIG_DFL));
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, number);
  // The signal is sent while it is blocked, so that it merges with a pending one and we stop once.
  kill(getpid(), number);
  pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
  pthread_sigmask(SIG_BLOCK, &only, nullptr);
}

}  // namespace leakline::cli
