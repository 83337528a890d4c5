#include "report/cli/run.h"

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <iostream>

#include "report/base/shell.h"
#include "report/cli/job_environment.h"
#include "report/cli/log.h"
#include "report/cli/supervisor.h"
#include "report/render/describe.h"
#include "report/watch/sample.h"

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

}  // namespace

Outcome launch_with_snapshots(const LaunchOptions& options, Session& session, Sentry* sentry) {
  std::optional<Totals> previous;
  return launch(options, session.judging(), sentry, [&](const Selection& at) {
    if (is_quiet()) return;
    const Sample sample = take_sample(*session.read(at));
    const Totals& totals = sample.totals;
    const std::string number = std::to_string(*at.at);
    log_note("snapshot " + number + " of the whole job");
    for (const Kind kind : kKinds) {
      const Amount amount = totals[index_of(kind)];
      if (row_of(kind).has_device && amount.empty()) continue;
      const bool exact = !sample.estimated[index_of(kind)];
      std::string line = "  " + padded_name(kind) + describe_amount(kind, amount, exact);
      if (previous)
        line +=
            "  (" + describe_amount(kind, amount - (*previous)[index_of(kind)], exact, true) + ")";
      log_note(line);
    }
    log_note("for the stacks: leakline report " + shell_quoted(at.folders.front().native()) +
             " --at " + number);
    previous = totals;
  });
}

int run(const LaunchOptions& options, const AlertOptions& alerts, const AnalysisOptions& analysis) {
  Session session(analysis);
  std::optional<Sentry> sentry(std::in_place, alerts, analysis);
  Outcome outcome;
  try {
    try {
      outcome = launch_with_snapshots(options, session, &*sentry);
    } catch (const NoTraceFolder& why) {
      if (!is_quiet())
        log_warning(std::string(why.what()) +
                    "; the job runs untraced. Name another folder with -o");
      become(options.command);
    }
  } catch (const CannotStart& why) {
    log_error(why.what());
    return why.status;
  }
  try {
    const auto job = session.read(outcome.selection);
    const Report report = session.analyze(*job);
    save_findings(*job, report);
    sentry->publish_last(report);
    if (!is_quiet()) render_text(report, session.style_for(STDERR_FILENO), std::cerr);
  } catch (const std::exception& why) {
    log_error(why.what());
  }
  // A signal that we pass on ends us at once, and would leave the hook running.
  sentry.reset();
  return pass_on(outcome.status);
}

}  // namespace leakline::cli
