#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <iostream>

#include "report/base/usage_error.h"
#include "report/cli/job_environment.h"
#include "report/cli/launch.h"
#include "report/cli/log.h"
#include "report/cli/supervisor.h"

namespace leakline::cli {
namespace {

// Whoever waits for us should see what they would have seen of the command.
int pass_on(int status) {
  if (WIFEXITED(status)) return WEXITSTATUS(status);
  const int number = WTERMSIG(status);
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  take_default_action(number);
  return 128 + number;
}

int trace(const LaunchOptions& options, const AlertOptions& alerts,
          const AnalysisOptions& analysis) {
  Session session(analysis);
  std::optional<Alerter> alerter(std::in_place, alerts, analysis);
  const auto print_report = [&](const Outcome& outcome) {
    const auto job = session.read(outcome.selection);
    Report report = session.analyze(*job);
    save_findings(*job, report);
    alerter->conclude(report);
    if (!is_quiet()) render_text(report, session.style_for(STDERR_FILENO), std::cerr);
    // The observer runs no destructors, and would leave the hook running.
    alerter.reset();
    return 0;
  };
  return launch(options, session, &*alerter, print_report).status;
}

}  // namespace

int run(const LaunchOptions& options, const AlertOptions& alerts,
        const AnalysisOptions& analysis) try {
  std::vector<char*> users_environment;
  for (char** entry = environ; *entry != nullptr; ++entry) users_environment.push_back(*entry);
  users_environment.push_back(nullptr);
  try {
    return pass_on(trace(options, alerts, analysis));
  } catch (const UsageError&) {
    throw;
  } catch (const CannotStart&) {
    throw;
  } catch (const std::exception& why) {
    if (!is_quiet()) log_warning(std::string(describe_failure(why)) + "; the job runs untraced");
  }
  environ = users_environment.data();
  become(options.command);
} catch (const CannotStart& why) {
  log_error(why.what());
  return why.status;
}

}  // namespace leakline::cli
