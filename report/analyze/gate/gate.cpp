#include "report/analyze/gate/gate.h"

#include "report/base/units.h"
#include "report/base/usage_error.h"
#include "report/base/words.h"
#include "report/model/process_text.h"

namespace leakline {
namespace {

std::optional<std::string> overrun(const Job& job, const Report& report, const Budget& budget) {
  Amount held = report.totals[index_of(budget.kind)];
  for (const MergedSite& site : job.sites) {
    if (site.kind == budget.kind) held += -site.suppressed;
  }
  const int64_t value = budget.in_bytes ? held.bytes : held.count;
  if (value <= budget.most) return std::nullopt;
  const auto format = budget.in_bytes ? format_bytes : format_count;
  return std::string(name_of(budget.kind)) + ": " + format(value) +
         " outstanding, over the limit of " + format(budget.most);
}

// A job's command is its first process, under whatever that became by exec.
std::vector<int> commands_of(const Job& job) {
  std::map<uint64_t, int> by_job;
  for (const Process& process : job.tree.processes) {
    if (const Ledger* ledger = job.ledger_of(process.id))
      by_job.try_emplace(ledger->identity.job, process.id);
  }
  std::set<int> commands;
  for (const auto& [id, process] : by_job) commands.insert(process);
  for (const Process& process : job.tree.processes) {
    if (process.replaces && commands.erase(*process.replaces) != 0) commands.insert(process.id);
  }
  return {commands.begin(), commands.end()};
}

}  // namespace

Budget parse_budget(const std::string& text) {
  const size_t equals = std::min(text.find('='), text.size());
  const auto* kind =
      std::ranges::find(kKinds, text.substr(0, equals), [](Kind known) { return name_of(known); });
  if (kind == kKinds.end() || equals == text.size()) {
    throw UsageError("--limit " + text + ": expected KIND=N, where KIND is one of " +
                     joined({kKindNames.begin(), kKindNames.end()}, ", "));
  }
  const std::string value = text.substr(equals + 1);
  const auto most = parse_size(value);
  const bool has_unit = value.find_first_not_of("0123456789") != std::string::npos;
  const bool has_bytes = row_of(*kind).weight != Weight::count_only;
  if (!most || (has_unit && !has_bytes)) {
    throw UsageError("--limit " + text + ": expected a count" +
                     (has_bytes ? ", or a size such as 2G" : ""));
  }
  return {*kind, has_unit || has_only_bytes(*kind), *most};
}

Verdict judge(const Job& job, const Report& report, const std::vector<Budget>& budgets,
              const Baseline& baseline) {
  Verdict verdict;
  verdict.failing = baseline.regressions(report);
  for (const Budget& budget : budgets) {
    if (const auto sentence = overrun(job, report, budget))
      verdict.over_budget.push_back(*sentence);
  }
  std::set<int> unfinished(job.tree.unfinished.begin(), job.tree.unfinished.end());
  for (const int id : commands_of(job)) {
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
