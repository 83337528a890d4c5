#include "report/analyze/gate/gate.h"

#include "report/base/units.h"
#include "report/base/usage_error.h"
#include "report/base/words.h"
#include "report/model/process_text.h"

namespace leakline {
namespace {

void check_budget(const Job& job, const Report& report, const Budget& budget, Verdict& verdict) {
  const bool ever = budget.when == Budget::When::ever;
  Amount held = {0, report.memory.peak};
  if (budget.kind) held = (ever ? report.most : report.totals)[index_of(*budget.kind)];
  for (const MergedSite& site : job.sites) {
    if (site.kind == budget.kind && !ever) held += -site.suppressed;
  }
  if (!budget.kind && !report.memory.is_known)
    verdict.cannot_judge.emplace_back("the job ended before its memory was measured");
  const int64_t value = budget.in_bytes ? held.bytes : held.count;
  if (value <= budget.most) return;
  const auto format = budget.in_bytes ? format_bytes : format_count;
  verdict.over_budget.push_back(std::string(budget.kind ? name_of(*budget.kind) : "memory") + ": " +
                                format(value) + (ever ? " at the peak" : " outstanding") +
                                ", over the limit of " + format(budget.most));
}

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

}  // namespace

void Policy::add_budget(Budget::When when, const std::string& text) {
  const bool ever = when == Budget::When::ever;
  const std::string option = (ever ? "--peak-limit " : "--limit ") + text;
  const size_t equals = std::min(text.find('='), text.size());
  const auto* kind =
      std::ranges::find(kKinds, text.substr(0, equals), [](Kind known) { return name_of(known); });
  const bool is_memory = ever && text.substr(0, equals) == "memory";
  if ((kind == kKinds.end() && !is_memory) || equals == text.size()) {
    throw UsageError(option + ": expected KIND=N, where KIND is one of " +
                     (ever ? "memory, " : "") +
                     joined({kKindNames.begin(), kKindNames.end()}, ", "));
  }
  const std::string value = text.substr(equals + 1);
  const auto most = parse_size(value);
  const bool has_unit = value.find_first_not_of("0123456789") != std::string::npos;
  const bool has_bytes = is_memory || row_of(*kind).weight != Weight::count_only;
  if (!most || (has_unit && !has_bytes)) {
    throw UsageError(option + (is_memory   ? ": expected a size such as 2G"
                               : has_bytes ? ": expected a count, or a size such as 2G"
                                           : ": expected a count"));
  }
  budgets.push_back({when, is_memory ? std::nullopt : std::optional(*kind),
                     is_memory || has_unit || has_only_bytes(*kind), *most});
}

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
    throw UsageError("--horizon " + text + ": expected a time such as 90s, 30m, 24h or 7d");
}

Verdict judge(const Job& job, const Report& report, const Policy& policy,
              const Baseline& baseline) {
  Verdict verdict;
  const std::vector<size_t> regressions = baseline.regressions(report);
  for (size_t index = 0; index < report.findings.size(); ++index) {
    const std::string excuse = std::ranges::count(regressions, index) == 0
                                   ? Verdict::kKnown
                                   : excuse_by(policy, report.findings[index]);
    excuse.empty() ? verdict.failing.push_back(index) : void(verdict.excused[index] = excuse);
  }
  std::ranges::copy_if(policy.causes, std::back_inserter(verdict.failing_causes), [&](Cause cause) {
    return std::ranges::count(report.explanations, cause, &Explanation::cause) != 0;
  });
  for (const Budget& budget : policy.budgets) check_budget(job, report, budget, verdict);
  std::set<int> unfinished(job.tree.unfinished.begin(), job.tree.unfinished.end());
  for (const int id : job.tree.commands) {
    const Process& process = report.processes[id];
    // No rule excuses the command itself.
    if (process.state == State::running) {
      unfinished.insert(id);
    } else if (process.state == State::untraced) {
      verdict.cannot_judge.push_back("the command was not traced: " + describe_process(report, id));
    } else if (process.state == State::killed || process.exit_status.value_or(0) != 0) {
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
  if (!report.complete)
    verdict.cannot_judge.push_back("the trace is incomplete: " + report.warnings.front());
  return verdict;
}

}  // namespace leakline
