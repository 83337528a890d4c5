// Runs a command under the library, passing on its input, output, signals and status.
#pragma once

#include <chrono>
#include <functional>

#include "report/cli/sentry.h"

namespace leakline::cli {

struct Outcome {
  Selection selection;  // the job's folder and id
  int status = 0;       // as from wait
};

// Calls on_snapshot(selection), on another thread, with each snapshot that the signal asks for.
// The sentry may be null. Throws NoTraceFolder or CannotStart.
Outcome launch(const LaunchOptions& options, const Judging& judging, Sentry* sentry,
               const std::function<void(const Selection&)>& on_snapshot);

// Waits at most that long for the processes that outlive the command, and gathers their ledgers.
void wait_for_stragglers(const Selection& job, std::chrono::steady_clock::duration patience);

}  // namespace leakline::cli
