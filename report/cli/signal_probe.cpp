#include "report/cli/signal_probe.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>

namespace leakline::cli {
namespace {

// The probe's answer when it is asked to catch up. It follows the reports of all earlier signals.
constexpr ProbedSignal kCaughtUp = {0, 0};

// Tools that pick processes by name must treat the probe as they treat the job: `pkill -f
// train.py` reaches both, and `pkill leakline` neither.
void take_name_from(const std::vector<std::string>& command) {
  std::string title = "witness";
  prctl(PR_SET_NAME, title.c_str());
  prctl(PR_SET_DUMPABLE, 0);  // hides the program's path from pidof
  for (const std::string& word : command) title += '\0' + word;
  try {
    title.resize(read_regular_file("/proc/self/cmdline").size());
    std::ranges::copy(title, program_invocation_name);
  } catch (const Unreadable&) {
    return;
  }
}

[[noreturn]] void report_signals(int socket, const sigset_t& signals,
                                 const std::function<void()>& chore) {
  const int received = signalfd(-1, &signals, SFD_NONBLOCK);
  for (;;) {
    std::array<pollfd, 2> sources = {{{socket, POLLIN, 0}, {received, POLLIN, 0}}};
    if (poll(sources.data(), sources.size(), chore ? 100 : -1) == 0) chore();
    ProbedSignal question{};
    const ssize_t asked = recv(socket, &question, sizeof question, MSG_DONTWAIT);
    if (asked == 0 || (asked < 0 && errno != EAGAIN)) _exit(0);
    for (signalfd_siginfo info{}; read(received, &info, sizeof info) > 0;) {
      const ProbedSignal seen = {static_cast<int>(info.ssi_signo),
                                 static_cast<pid_t>(info.ssi_pid)};
      send(socket, &seen, sizeof seen, MSG_DONTWAIT);
    }
    if (asked > 0) send(socket, &kCaughtUp, sizeof kCaughtUp, MSG_DONTWAIT);
  }
}

}  // namespace

SignalProbe::SignalProbe(Group group, const sigset_t& signals,
                         const std::vector<std::string>& command,
                         const std::function<void()>& chore) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) return;
  socket_.emplace(ends[0]);
  const Descriptor its_end(ends[1]);
  pid_ = fork();
  if (pid_ == 0) {
    socket_.reset();
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    try {
      take_name_from(command);
      report_signals(its_end.get(), signals, chore);
    } catch (...) {
      _exit(1);
    }
  }
  if (pid_ > 0 && group == Group::its_own) setpgid(pid_, pid_);
}

SignalProbe::~SignalProbe() {
  // If the probe has been reaped already, its pid may now be another process's.
  if (pid_ <= 0 || waitpid(pid_, nullptr, WNOHANG) != 0) return;
  // The probe is told to exit and is not killed, since an outer leakline would report the kill.
  shutdown(descriptor(), SHUT_RDWR);
  kill(pid_, SIGCONT);
  waitpid(pid_, nullptr, 0);
}

std::vector<ProbedSignal> SignalProbe::sightings(bool up_to_now) {
  constexpr int kPatienceMs = 2000;
  std::vector<ProbedSignal> all;
  bool waits = up_to_now && send(descriptor(), &kCaughtUp, sizeof kCaughtUp, MSG_DONTWAIT) > 0;
  for (pollfd source = {descriptor(), POLLIN, 0}; poll(&source, 1, waits ? kPatienceMs : 0) > 0;) {
    ProbedSignal seen{};
    if (recv(source.fd, &seen, sizeof seen, 0) <= 0) {
      socket_.reset();
      break;
    }
    if (seen == kCaughtUp) {
      waits = false;
    } else {
      all.push_back(seen);
    }
  }
  return all;
}

}  // namespace leakline::cli
