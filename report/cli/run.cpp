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
    Assessment job =
        assess(session, outcome.selection, {.saves_findings = true, .is_for_text = true});
    // A host's summary may be shown in any form.
    if (HostSummarizer(outcome.selection).is_needed(job))
      job = assess(session, outcome.selection, {});
    alerter->conclude(job.report);
    if (!is_quiet()) render_text(job.report, session.style_for(STDERR_FILENO), std::cerr);
    save_last_summary(session, outcome.selection, job);
    // The observer runs no destructors, and would leave the hook running.
    alerter.reset();
    return 0;
  };
  return launch(options, session, &*alerter, print_report).status;
}

}  // namespace

int run(const LaunchOptions& options, AlertOptions alerts, const AnalysisOptions& analysis) try {
  alerts.may_have_other_hosts = alerts.may_have_predecessor = is_folder_chosen(options.folder);
  alerts.follows_ray = options.ray;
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
