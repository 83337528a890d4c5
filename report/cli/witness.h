// A small child process that tells us which signals it gets.
//
// The kernel does not say whether a signal was sent to us alone, to our process group or to every
// process of the job. Only in the first case must we pass it on, and then no witness gets it.
#pragma once

#include <sys/types.h>

#include <csignal>
#include <functional>
#include <optional>
#include <vector>

#include "report/base/files.h"

namespace leakline::cli {

struct Sighting {
  int signal;
  pid_t sender;
  auto operator<=>(const Sighting&) const = default;
};

class Witness {
 public:
  enum class Group : uint8_t { ours, its_own };

  // The caller has one thread, and has blocked the signals. The witness calls `chore` ten times a
  // second, if there is one. If it cannot start, it reports nothing.
  Witness(Group group, const sigset_t& signals, const std::vector<std::string>& command,
          const std::function<void()>& chore = {});
  ~Witness();
  Witness(const Witness&) = delete;
  Witness& operator=(const Witness&) = delete;

  [[nodiscard]] pid_t pid() const { return pid_; }
  // Readable when there are sightings; -1 once the witness has gone.
  [[nodiscard]] int descriptor() const { return socket_ ? socket_->get() : -1; }

  // What it has reported so far. With `up_to_now`, this waits until it has caught up.
  std::vector<Sighting> sightings(bool up_to_now);

 private:
  pid_t pid_ = 0;
  std::optional<Descriptor> socket_;
};

}  // namespace leakline::cli
