#pragma once

#include "report/cli/launch.h"
#include "report/cli/session.h"

namespace leakline::cli {

// Launches the job, and prints the totals of each snapshot that a signal asks for.
Outcome launch_with_snapshots(const LaunchOptions& options, Session& session,
                              Sentry* sentry = nullptr);

}  // namespace leakline::cli
