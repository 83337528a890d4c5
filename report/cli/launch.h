// Runs a command under the library, passing on its input, output, signals and status.
#pragma once

#include <chrono>
#include <functional>

#include "report/cli/alerter.h"

namespace leakline::cli {

struct Outcome {
  Selection selection;  // the job's folder and id
  int status = 0;       // as from wait
};

struct Ending {
  int status = 0;             // as from wait
  std::optional<int> result;  // of `conclude`; nothing if that failed, which the user has been told
};

// The alerter, which may be null, and `conclude` work in the observer's process. Once the command
// has started this throws nothing. Before that it may throw CannotStart or another std::exception.
Ending launch(const LaunchOptions& options, Session& session, Alerter* alerter,
              const std::function<int(const Outcome&)>& conclude);

// Waits at most that long for the processes that outlive the command, and gathers their ledgers.
void wait_for_stragglers(const Selection& job, std::chrono::steady_clock::duration patience);

}  // namespace leakline::cli
