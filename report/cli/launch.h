// Runs a command under the library, passing on its input, output, signals and status.
#pragma once

#include <functional>

#include "report/cli/commands.h"

namespace leakline::cli {

struct Outcome {
  Selection selection;  // the job's folder and id
  int status = 0;       // as from wait
};

// Its message is for the user, and `status` is what a shell would give.
struct CannotStart : std::runtime_error {
  CannotStart(const std::string& message, int shell_status)
      : std::runtime_error(message), status(shell_status) {}
  int status;
};

// Calls on_snapshot(selection) with each snapshot that the signal asks for.
Outcome launch(const LaunchOptions& options,
               const std::function<void(const Selection&)>& on_snapshot);

}  // namespace leakline::cli
