// Stands in for the job towards whoever started us. The job gets each signal once, we stop when it
// does, and as pid 1 we wait for orphans.
#pragma once

#include <sys/signalfd.h>

#include <atomic>
#include <chrono>
#include <deque>
#include <map>
#include <memory>

#include "report/cli/observer.h"
#include "report/cli/signal_probe.h"

namespace leakline::cli {

// Its message is for the user, and `status` is what a shell would give.
struct CannotStart : std::runtime_error {
  CannotStart(const std::string& message, int shell_status)
      : std::runtime_error(message), status(shell_status) {}
  int status;
};

// Replaces this process with the command. Throws CannotStart.
[[noreturn]] void become(const std::vector<std::string>& command);

// Stops or ends this process as the signal would, though it is blocked. Does nothing in pid 1.
void take_default_action(int number);

class Supervisor {
 public:
  // Starts the command, which needs the caller to have one thread. Signals stay blocked afterwards.
  // Throws CannotStart, or another exception if the command could still be run without us.
  explicit Supervisor(const std::vector<std::string>& command);

  [[nodiscard]] pid_t job() const { return job_; }

  // Returns the job's status, as from wait. Meanwhile it serves the observer, and tells it when
  // someone asks for a snapshot.
  int wait(int snapshot_signal, Observer& observer,
           const std::function<void()>& on_observers_end) noexcept;

 private:
  using Clock = std::chrono::steady_clock;

  // A signal that we hold back until we know whether the job has got it too.
  struct Held {
    ProbedSignal what;
    std::optional<sigval> value;
    Clock::time_point due;
    std::array<bool, 2> probed{};
  };

  void start(const std::vector<std::string>& command, const std::function<void()>& restore_signals);
  void take_signals(int snapshot_signal, const Observer& observer);
  void hold(const signalfd_siginfo& info);
  void read_probes(bool up_to_now);
  void pass_on(const Held& held, int snapshot_signal) const;
  void reap(Observer& observer);
  void stop_like_the_job();

  sigset_t signals_{};
  std::optional<Descriptor> received_;
  pid_t job_ = 0;
  std::optional<int> status_;
  std::shared_ptr<std::atomic<bool>> stopped_for_job_;  // shared with a probe
  std::array<std::optional<SignalProbe>, 2> probes_;    // by SignalProbe::Group
  // For each probe, the signals that it reported before we got them, and when each report expires.
  std::array<std::map<ProbedSignal, Clock::time_point>, 2> early_;
  std::deque<Held> held_;
};

}  // namespace leakline::cli
