#include "report/cli/run.h"

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <iostream>

#include "interpose/format/settings.h"
#include "report/base/shell.h"
#include "report/cli/job_environment.h"
#include "report/cli/log.h"
#include "report/render/describe.h"

namespace leakline::cli {
namespace {

bool is_quiet() { return format::parse_switch(variable(format::kQuietVariable)).value_or(false); }

// Whoever waits for us should see what they would have seen of the command.
int pass_on(int status) {
  if (WIFEXITED(status)) return WEXITSTATUS(status);
  const int number = WTERMSIG(status);
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  static_cast<void>(signal(number, SIG_DFL));
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, number);
  sigprocmask(SIG_UNBLOCK, &only, nullptr);
  static_cast<void>(raise(number));
  return 128 + number;
}

}  // namespace

Outcome launch_with_snapshots(const LaunchOptions& options, Session& session) {
  std::optional<Totals> previous;
  return launch(options, [&](const Selection& at) {
    if (is_quiet()) return;
    Totals totals{};
    const auto job = session.read(at);
    for (const MergedSite& site : job->sites) totals[index_of(site.kind)] += site.amount;
    const std::string number = std::to_string(*at.at);
    log_note("snapshot " + number + " of the whole job");
    for (const Kind kind : kKinds) {
      const Amount amount = totals[index_of(kind)];
      const bool exact =
          kind != Kind::heap || std::ranges::none_of(job->holdings, &Holding::sampled);
      std::string line = "  " + std::string(name_of(kind)).append(8 - name_of(kind).size(), ' ') +
                         describe_amount(kind, amount, exact);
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

int run(const LaunchOptions& options, const AnalysisOptions& analysis) {
  Session session(analysis);
  Outcome outcome;
  try {
    outcome = launch_with_snapshots(options, session);
  } catch (const CannotStart& why) {
    log_error(why.what());
    return why.status;
  }
  try {
    const auto job = session.read(outcome.selection);
    const Report report = session.analyze(*job);
    save_findings(*job, report);
    if (!is_quiet()) render_text(report, session.style_for(STDERR_FILENO), std::cerr);
  } catch (const std::runtime_error& why) {
    log_error(why.what());
  }
  return pass_on(outcome.status);
}

}  // namespace leakline::cli
