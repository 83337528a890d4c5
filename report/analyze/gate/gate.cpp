#include "report/analyze/gate/gate.h"

#include <csignal>

#include "report/base/units.h"
#include "report/base/usage_error.h"
#include "report/base/words.h"
#include "report/model/process_text.h"

namespace leakline {
namespace {

// Empty if the finding fails. Growth with no known limit cannot be shown to be slow enough.
std::string excuse_by(const Policy& policy, const Finding& finding) {
  std::string excuse = "not named by --fail-on";
  for (const Reason reason : finding.reasons) {
    if (!policy.reasons.contains(reason)) continue;
    if (reason != Reason::growing || !policy.horizon ||
        finding.seconds_to_limit.value_or(0) <= *policy.horizon)
      return "";
    excuse = "would not reach its limit within " + format_duration(*policy.horizon);
  }
  return excuse;
}

void add_doubts(const Report& report, const Policy& policy, const std::set<size_t>& regressions,
                Verdict& verdict) {
  int64_t lines = 0;
  for (const size_t index : regressions) {
    if (index >= report.findings.size() &&
        excuse_by(policy, finding_or_undecided(report, index)).empty())
      ++lines;
  }
  if (lines > 0)
    verdict.cannot_judge.push_back("the growth of " + counted(lines, "line", "lines") +
                                   " is undecided");
  for (const Explanation& each : report.explanations) {
    if (each.cause == Cause::unexplained && !each.to_decide.empty() &&
        policy.reasons.contains(Reason::growing))
      verdict.cannot_judge.push_back(
          "memory kept rising, by " + format_bytes(each.bytes) +
          " that no line accounts for; a --min-bytes of that size accepts it");
  }
}

}  // namespace

void Policy::fail_only_on(const std::vector<std::string>& names) {
  reasons.clear();
  for (const std::string& name : names) {
    if (const auto* reason = std::ranges::find(kReasonNames, name); reason != kReasonNames.end()) {
      reasons.insert(static_cast<Reason>(reason - kReasonNames.begin()));
    } else if (const auto* cause = std::ranges::find(kCauseNames, name);
               cause != kCauseNames.end()) {
      causes.insert(static_cast<Cause>(cause - kCauseNames.begin()));
    } else {
      throw UsageError("--fail-on does not know \"" + name + "\"; the reasons are " +
                       joined({kReasonNames.begin(), kReasonNames.end()}, ", ") +
                       ", and the causes " +
                       joined({kCauseNames.begin(), kCauseNames.end()}, ", "));
    }
  }
}

void Policy::set_horizon(const std::string& text) {
  horizon = parse_duration(text);
  if (!horizon)
    throw UsageError("--horizon " + text +
                     ": expected a time with its unit, such as 90s, 30m, 24h or 7d");
}

bool is_orderly_end(std::optional<int> exit_status, std::optional<int> signal) {
  const int stopped_by = signal.value_or(exit_status.value_or(0) - 128);
  return exit_status == 0 || stopped_by == SIGTERM || stopped_by == SIGINT;
}

Verdict judge(const Job& job, const Report& report, const Policy& policy,
              const Baseline& baseline) {
  Verdict verdict;
  const std::set<size_t> regressions = baseline.regressions(report);
  for (size_t index = 0; index < report.findings.size(); ++index) {
    const std::string excuse =
        !regressions.contains(index) ? Verdict::kKnown : excuse_by(policy, report.findings[index]);
    excuse.empty() ? verdict.failing.push_back(index) : void(verdict.excused[index] = excuse);
  }
  std::ranges::copy_if(policy.causes, std::back_inserter(verdict.failing_causes), [&](Cause cause) {
    return std::ranges::count(report.explanations, cause, &Explanation::cause) != 0;
  });
  for (const Budget& budget : policy.budgets) budget.check(job, report, verdict);
  std::set<int> unfinished(job.tree.unfinished.begin(), job.tree.unfinished.end());
  for (const int id : job.tree.commands) {
    const Process& process = report.processes[id];
    // No rule excuses the command itself.
    if (process.state == State::running) {
      unfinished.insert(id);
    } else if (process.state == State::untraced && !process.is_left_out) {
      verdict.cannot_judge.push_back("the command was not traced: " + describe_process(report, id));
    } else if (!is_orderly_end(process.exit_status, process.signal)) {
      verdict.cannot_judge.push_back("the command failed: " + describe_process(report, id) + " " +
                                     describe_state(process));
    }
  }
  if (!unfinished.empty()) {
    verdict.cannot_judge.push_back(
        "still running: " + describe_process(report, *unfinished.begin()) +
        (unfinished.size() > 1 ? " and " + std::to_string(unfinished.size() - 1) + " more" : ""));
  }
  verdict.unjudged_tests = job.trace.tests.unjudged;
  verdict.repeated_tests = job.trace.tests.repeated;
  verdict.spared_tests = job.trace.tests.spared;
  if (!job.trace.tests.unfinished.empty())
    verdict.cannot_judge.emplace_back("pytest ended before its tests were judged");
  if (!report.complete)
    verdict.cannot_judge.push_back("the trace is incomplete: " + report.warnings.front());
  add_doubts(report, policy, regressions, verdict);
  return verdict;
}

}  // namespace leakline
