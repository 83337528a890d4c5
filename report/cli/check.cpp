#include <sys/wait.h>
#include <unistd.h>

#include <iostream>
#include <thread>

#include "report/analyze/gate/gate.h"
#include "report/analyze/gate/standing.h"
#include "report/base/usage_error.h"
#include "report/cli/launch.h"
#include "report/cli/log.h"
#include "report/render/junit.h"

namespace leakline::cli {
namespace {

Policy policy_of(const CheckOptions& options) {
  Policy policy;
  for (const std::string& text : options.limits)
    policy.budgets.push_back(Budget::parse(Budget::When::at_the_end, text));
  for (const std::string& text : options.peak_limits)
    policy.budgets.push_back(Budget::parse(Budget::When::ever, text));
  if (!options.fail_on.empty()) policy.fail_only_on(options.fail_on);
  if (options.horizon) policy.set_horizon(*options.horizon);
  return policy;
}

Baseline read_baseline(Session& session, const std::string& folder) {
  if (folder.empty()) return {};
  if (auto saved = Baseline::load(folder)) return *saved;
  const Report report = assess(session, Selection{{folder}}, {1}).report;
  for (const std::string& warning : report.warnings) log_warning("in the baseline, " + warning);
  return Baseline(report);
}

// A process that the command has left running gets some time, since it cannot be judged before.
std::unique_ptr<Job> read_once_ended(Session& session, const Selection& selection) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(5);
  for (;;) {
    auto job = session.read(selection);
    const auto left = deadline - std::chrono::steady_clock::now();
    if (job->tree.unfinished.empty() || left.count() <= 0) return job;
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    wait_for_stragglers(selection, left);
  }
}

// Adds the failures that only the process that launched the command can know of.
void add_launch_failures(const Standing& standing, const LaunchOptions& launch, int status,
                         GateResult& gate) {
  const bool is_orderly = WIFEXITED(status) ? is_orderly_end(WEXITSTATUS(status), {})
                                            : is_orderly_end({}, WTERMSIG(status));
  const auto tells_of_it = [](const std::string& why) { return why.starts_with("the command "); };
  if (!is_orderly && std::ranges::none_of(gate.cannot_judge, tells_of_it)) {
    gate.cannot_judge.push_back("the command failed: " +
                                (WIFEXITED(status)
                                     ? "it exited " + std::to_string(WEXITSTATUS(status))
                                     : "signal " + std::to_string(WTERMSIG(status)) + " ended it"));
  }
  if (launch.pytest && !standing.has_run_tests)
    gate.cannot_judge.emplace_back("the command ran no test under the pytest plugin");
}

}  // namespace

int check(const CheckOptions& options, LaunchOptions launch, const AnalysisOptions& analysis) {
  const bool launches = !launch.command.empty();
  if (launches == !options.folders.empty())
    throw UsageError("check takes either trace folders, or -- and a command");
  if (!launches && (launch.pytest || launch.ray || launch.python_objects || !launch.mode.empty() ||
                    !launch.folder.empty() || !launch.keepers.empty())) {
    throw UsageError(
        "--pytest, --ray, --python-objects, --keepers, --mode and -o need a command after --");
  }
  if (launch.mode.empty()) launch.mode = "exact";
  if (launch.pytest && launch.mode != "exact") throw UsageError("--pytest needs exact mode");
  const Policy policy = policy_of(options);
  Session session(analysis);
  const Baseline baseline = read_baseline(session, options.baseline);
  // An unwritable file is found out now, rather than after a long run.
  if (!options.junit.empty()) write_output(options.junit, [](std::ostream& /*out*/) {});

  std::ostream& out = launches ? std::cerr : std::cout;
  const TextStyle style = session.style_for(launches ? STDERR_FILENO : STDOUT_FILENO);
  const auto announce = [&](const Report& report, const GateResult& gate) {
    render_check(report, gate, style, out);
    if (!options.junit.empty())
      write_output(options.junit, [&](std::ostream& file) { render_junit(report, gate, file); });
    return gate.exit_code();
  };
  const auto conclude = [&](const Outcome& outcome) {
    const Request request = {.saves_findings = true};
    const Assessment job =
        launches ? assess(session, *read_once_ended(session, outcome.selection), request)
                 : assess(session, outcome.selection, request);
    if (launches) save_last_summary(session, outcome.selection, job);
    GateResult gate = judge(job, policy, baseline);
    add_launch_failures(job.standing, launch, outcome.status, gate);
    return announce(job.report, gate);
  };
  if (!launches) return conclude({{options.folders}});
  std::string obstacle = "there is no report";
  try {
    if (const auto result = cli::launch(launch, session, nullptr, conclude).result) return *result;
  } catch (const std::exception& why) {
    obstacle = describe_failure(why);
  }
  return announce({}, {.cannot_judge = {obstacle}});
}

}  // namespace leakline::cli
