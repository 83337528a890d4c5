#include "report/analyze/summary/analysis.h"

#include "report/analyze/findings/gpu_pools.h"
#include "report/analyze/findings/keepers.h"
#include "report/analyze/memory/account.h"
#include "report/analyze/memory/bands.h"
#include "report/analyze/memory/curves.h"
#include "report/analyze/memory/explanations.h"
#include "report/analyze/memory/post_mortem.h"
#include "report/analyze/summary/site_list.h"
#include "report/knowledge/libraries.h"

namespace leakline {
namespace {

// A trace keeps only the latest state of each card.
std::vector<Gpu> list_gpus(const Job& job) {
  std::vector<Gpu> gpus;
  for (int process = 0; process < std::ssize(job.states); ++process) {
    const ProcessState& state = job.states[process];
    if (!state.included || !job.selection.is_at_end() || job.selection.since ||
        (job.is_live() && !state.running))
      continue;
    const Ledger& ledger = *job.ledger_of(process);
    for (const auto& [device, card] : ledger.cards) {
      Gpu& gpu = gpus.emplace_back(Gpu{process, device, 0, card.reserved, card.capacity});
      for (size_t index = 0; index < ledger.cells.size(); ++index) {
        if (ledger.cells[index].kind == Kind::gpu && ledger.cells[index].device() == device)
          gpu.in_use += state.amounts[index].bytes;
      }
    }
  }
  return gpus;
}

std::set<std::string> rules_that_hide_less(const Job& job, const Leaks& leaks) {
  std::set<std::string> warnings;
  for (const Finding& finding : leaks.findings) {
    const Rule* rule = job.sites[finding.sites.front()].excuse_for(Reason::lost);
    if (rule != nullptr && rule->is_sanitizers)
      warnings.insert(rule->origin + ": " + rule->text +
                      " hides only lost blocks, as in LeakSanitizer; any:" + rule->pattern +
                      " would hide every finding there");
  }
  return warnings;
}

// The suspect's outermost native function with a telling name is the nearest to what the user
// called.
void name_native_functions(const Job& job, Report& report) {
  for (Finding& finding : report.findings) {
    if (!finding.suspect || !finding.suspect->function.empty() ||
        finding.suspect->fault == Fault::one_of_its_calls)
      continue;
    for (const FrameId id : report.sites[finding.sites.front()].stack) {
      const Frame& frame = report.frames[id];
      if (frame.own && !finding.suspect->function.empty()) break;
      if (!frame.module.empty() && !is_plumbing(frame.function) &&
          job.packages.of(frame.module).name == finding.suspect->package.name)
        finding.suspect->function = frame.function.substr(0, frame.function.find('('));
    }
  }
}

// Each host and each job has tallies of its own.
std::vector<Folded> merged(const std::vector<Folded>& tallies) {
  std::map<std::pair<std::vector<std::string>, int>, Folded> by_command;
  for (const Folded& tally : tallies) {
    const auto [entry, added] = by_command.try_emplace({tally.command, tally.exit_status}, tally);
    if (added) continue;
    entry->second.count += tally.count;
    add_totals(entry->second.totals, tally.totals);
  }
  std::vector<Folded> all;
  all.reserve(by_command.size());
  for (auto& [key, folded] : by_command) all.push_back(std::move(folded));
  std::ranges::stable_sort(all, std::greater(), &Folded::count);
  return all;
}

}  // namespace

Report analyze(Job& job, Thresholds thresholds, size_t top, const ChooseDetail& choose_detail) {
  Report report;
  report.folders.assign(job.selection.folders.begin(), job.selection.folders.end());
  report.seconds = job.seconds;
  report.start_unix_ns =
      job.trace.images.empty() ? 0 : job.trace.images.front().ledger.identity.start_unix_ns;
  report.left_out = job.left_out;
  report.at_peak = job.selection.at_peak;
  report.is_live = job.is_live();
  report.held = job.held;
  report.inherited = job.inherited;
  report.at = job.selection.at;
  report.since = job.selection.since;
  report.processes = job.tree.processes;
  report.snapshots = job.tree.snapshots;
  for (const MergedSite& site : job.sites) {
    report.totals[index_of(site.kind)] += site.amount;
    if (site.reserved) report.reserved += site.amount;
    if (site.reserved) report.reserved_held += site.held;
  }
  report.folded = merged(job.trace.folded);
  for (const Folded& folded : report.folded) add_totals(report.totals, folded.totals);
  const Leaks leaks = find_leaks(job, thresholds);
  report.findings = leaks.findings;
  report.undecided = leaks.undecided;
  report.memory = account_for_memory(job, leaks);
  report.post_mortem = examine_the_end(job);
  report.full_gpu = find_full_gpu(job, report.post_mortem);
  report.gpus = list_gpus(job);
  report.explanations = explain_growth(job, leaks, report, thresholds);
  // The pytest plugin judges by repeats, however short they are.
  report.too_short = report.seconds < kShortestPhase && job.trace.tests.cells.empty();
  for (const auto& [rule, amount] : leaks.suppressed)
    report.suppressed.push_back({rule->text, rule->built_in, amount});
  std::ranges::sort(report.suppressed, {}, &Suppressed::rule);
  const auto warn = [&](const auto& more) {
    report.warnings.insert(report.warnings.end(), more.begin(), more.end());
  };
  warn(job.trace.problems);
  warn(job.tree.problems);
  report.complete = report.warnings.empty();

  const Detail detail = choose_detail(report);
  if (detail == Detail::for_page) {
    draw_bands(job, report);
    draw_shares(job, report);
  }
  list_sites(job, leaks, thresholds, top, detail, report);
  name_native_functions(job, report);
  draw_curves(job, report);

  warn(job.tree.warnings);
  warn(job.warnings);
  warn(rules_that_hide_less(job, leaks));
  warn(warnings_of_gpu_pools(job));
  warn(obstacles_to_looks(job, report.findings));
  warn(job.symbolizer.warnings());
  return report;
}

}  // namespace leakline
