#include "report/analyze/gate/gate.h"

#include "report/base/units.h"
#include "report/base/words.h"

namespace leakline {
namespace {

// Why the policy lets the finding pass; empty if it fails. Growth with no known limit fails, since
// it cannot be shown to be slow enough.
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
                GateResult& gate) {
  int64_t lines = 0;
  for (const size_t index : regressions) {
    if (index >= report.findings.size() &&
        excuse_by(policy, finding_or_undecided(report, index)).empty())
      ++lines;
  }
  if (lines > 0)
    gate.cannot_judge.push_back("the growth of " + counted(lines, "line", "lines") +
                                " is undecided");
  for (const Explanation& each : report.explanations) {
    if (each.cause != Cause::undecided && !each.to_decide.empty() &&
        policy.reasons.contains(Reason::growing))
      gate.cannot_judge.push_back(
          "memory kept rising, by " + format_bytes(each.bytes) +
          " that no line accounts for; a --min-bytes of that size accepts it");
  }
}

}  // namespace

GateResult judge(const Assessment& job, const Policy& policy, const Baseline& baseline) {
  const Report& report = job.report;
  const Standing& standing = job.standing;
  GateResult gate;
  const std::set<size_t> regressions = baseline.regressions(report);
  for (size_t index = 0; index < report.findings.size(); ++index) {
    const std::string excuse = !regressions.contains(index)
                                   ? GateResult::kKnown
                                   : excuse_by(policy, report.findings[index]);
    excuse.empty() ? gate.failing.push_back(index) : void(gate.excused[index] = excuse);
  }
  std::ranges::copy_if(policy.causes, std::back_inserter(gate.failing_causes), [&](Cause cause) {
    return std::ranges::count(report.explanations, cause, &Explanation::cause) != 0;
  });
  for (const Budget& budget : policy.budgets) budget.check(job, gate);
  std::ranges::copy(standing.doubts, std::back_inserter(gate.cannot_judge));
  gate.unjudged_tests = standing.unjudged_tests;
  gate.repeated_tests = standing.repeated_tests;
  gate.spared_tests = standing.spared_tests;
  if (!report.complete)
    gate.cannot_judge.push_back("the trace is incomplete: " + report.warnings.front());
  add_doubts(report, policy, regressions, gate);
  return gate;
}

}  // namespace leakline
