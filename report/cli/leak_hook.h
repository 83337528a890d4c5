// Runs the command of --on-leak. Nothing waits for it, so it can hold up neither the job nor us.
#pragma once

#include <sys/types.h>

#include <list>
#include <vector>

#include "report/base/files.h"

namespace leakline::cli {

class LeakHook {
 public:
  // Make it before the job's variables are set, so that the command is not traced.
  explicit LeakHook(std::string command);
  // Gives commands that are still running a few seconds, and then kills them.
  ~LeakHook();
  LeakHook(const LeakHook&) = delete;
  LeakHook& operator=(const LeakHook&) = delete;

  // Throws std::system_error.
  void run(const std::string& input);

 private:
  struct Running {
    Running(pid_t its_group, int its_lifeline) : group(its_group), lifeline(its_lifeline) {}

    // Whoever reaps the job may reap this process too, so we learn of its end from a pipe.
    [[nodiscard]] bool ends_within(int milliseconds) const;

    pid_t group;
    Descriptor lifeline;
  };

  std::string command_;
  std::vector<std::string> environment_;
  std::list<Running> running_;
};

}  // namespace leakline::cli
