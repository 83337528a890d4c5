// A small child process that tells us which signals it gets.
//
// The kernel does not say whether a signal was sent to us alone, to our process group or to every
// process of the job. Only in the first case must we pass it on, and then no probe gets it.
#pragma once

#include <sys/types.h>

#include <csignal>
#include <functional>
#include <optional>
#include <vector>

#include "report/base/files.h"

namespace leakline::cli {

struct ProbedSignal {
  int signal;
  pid_t sender;
  auto operator<=>(const ProbedSignal&) const = default;
};

class SignalProbe {
 public:
  enum class Group : uint8_t { ours, its_own };

  // The caller has one thread, and has blocked the signals. The probe calls `chore` ten times a
  // second, if there is one. If it cannot start, it reports nothing.
  SignalProbe(Group group, const sigset_t& signals, const std::vector<std::string>& command,
              const std::function<void()>& chore = {});
  ~SignalProbe();
  SignalProbe(const SignalProbe&) = delete;
  SignalProbe& operator=(const SignalProbe&) = delete;

  [[nodiscard]] pid_t pid() const { return pid_; }
  // Readable when there are signals to read; -1 once the probe has gone.
  [[nodiscard]] int descriptor() const { return socket_ ? socket_->get() : -1; }

  // What it has reported so far. With `up_to_now`, this waits until it has caught up.
  std::vector<ProbedSignal> sightings(bool up_to_now);

 private:
  pid_t pid_ = 0;
  std::optional<Descriptor> socket_;
};

}  // namespace leakline::cli
