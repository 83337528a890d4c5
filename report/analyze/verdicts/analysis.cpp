#include "report/analyze/verdicts/analysis.h"

#include "report/analyze/verdicts/findings.h"
#include "report/analyze/verdicts/resident.h"
#include "report/analyze/verdicts/trend.h"
#include "report/base/name_groups.h"

namespace leakline {
namespace {

std::vector<SiteId> choose_sites(const Job& job, const std::vector<Finding>& findings, size_t top) {
  std::vector<bool> in_finding(job.sites.size());
  for (const Finding& finding : findings) {
    for (const int site : finding.sites) in_finding[site] = true;
  }
  std::vector<SiteId> chosen;
  for (SiteId id = 0; id < job.sites.size(); ++id) {
    if (in_finding[id] || !job.sites[id].amount.empty()) chosen.push_back(id);
  }
  std::ranges::stable_sort(chosen, {}, [&](SiteId id) {
    const MergedSite& site = job.sites[id];
    return std::tuple(site.kind, site.reserved, -std::abs(weight_of(site.kind, site.amount)),
                      -std::abs(site.amount.count));
  });
  std::array<size_t, kKindCount> others{};
  std::erase_if(chosen, [&](SiteId id) {
    return !in_finding[id] && ++others[index_of(job.sites[id].kind)] > top && top != 0;
  });
  return chosen;
}

// A pid in a pattern differs from run to run, even where all of this run's names share it.
void generalize_pids(const Job& job, const MergedSite& site, std::string& pattern) {
  const auto is_digit_at = [&](size_t at) {
    return at < pattern.size() && std::isdigit(static_cast<unsigned char>(pattern[at])) != 0;
  };
  if (pattern.find('*') == std::string::npos) return;
  for (const int process : site.processes) {
    const std::string pid = std::to_string(job.tree.processes[process].pid);
    const size_t at = pattern.find(pid);
    if (pid.size() > 1 && at != std::string::npos && !is_digit_at(at - 1) &&
        !is_digit_at(at + pid.size()))
      pattern.replace(at, pid.size(), "*");
  }
}

Site describe_site(Job& job, const MergedSite& merged, int id) {
  constexpr size_t kExamples = 8;
  Site site;
  site.id = id;
  site.kind = merged.kind;
  site.amount = merged.amount;
  site.exact = merged.exact;
  site.reserved = merged.reserved;
  site.processes.assign(merged.processes.begin(), merged.processes.end());
  site.mapped_by = static_cast<int>(merged.mappers.size());
  const std::vector<std::string>& names =
      merged.names.empty() && merged.amount.empty() ? merged.past_names : merged.names;
  for (auto name = names.begin(); name != names.end() && site.names.size() < kExamples; ++name) {
    if (std::ranges::count(site.names, *name) == 0) site.names.push_back(*name);
  }
  site.name_groups = group_names(names);
  for (NameGroup& group : site.name_groups) generalize_pids(job, merged, group.pattern);
  site.stack = job.symbolizer.stack_of(merged.stack);
  site.blame = job.facts.blame(merged.stack);
  return site;
}

void list_sites(Job& job, const Leaks& leaks, size_t top, Report& report) {
  std::vector<int> listed_as(job.sites.size(), -1);
  for (const SiteId id : choose_sites(job, report.findings, top)) {
    listed_as[id] = static_cast<int>(report.sites.size());
    report.sites.push_back(describe_site(job, job.sites[id], listed_as[id]));
    if (leaks.grown.contains(id)) report.sites.back().grown = leaks.grown.at(id);
  }
  for (Finding& finding : report.findings) {
    for (int& id : finding.sites) {
      Site& site = report.sites[id = listed_as[id]];
      if (site.processes.empty()) site.processes = finding.processes;  // released at teardown
    }
  }
  for (const HeldSegment& held : job.segments) {
    if (listed_as[held.segment.site] < 0) continue;
    report.segments.push_back(held.segment);
    report.segments.back().site = listed_as[held.segment.site];
  }
  report.frames = job.symbolizer.frames();
}

// Each host and each job has tallies of its own.
std::vector<Folded> merged(const std::vector<Folded>& tallies) {
  std::map<std::pair<std::vector<std::string>, int>, Folded> by_command;
  for (const Folded& tally : tallies) {
    const auto [entry, added] = by_command.try_emplace({tally.command, tally.exit_status}, tally);
    if (added) continue;
    entry->second.count += tally.count;
    for (size_t kind = 0; kind < kKindCount; ++kind)
      entry->second.totals[kind] += tally.totals[kind];
  }
  std::vector<Folded> all;
  all.reserve(by_command.size());
  for (auto& [key, folded] : by_command) all.push_back(std::move(folded));
  std::ranges::stable_sort(all, std::greater(), &Folded::count);
  return all;
}

double duration_of(const Job& job) {
  if (job.selection.at)
    return std::ranges::find(job.tree.snapshots, *job.selection.at, &SnapshotMark::number)->seconds;
  return job.tree.processes.empty()
             ? 0
             : std::ranges::max(job.tree.processes, {}, &Process::ended).ended;
}

}  // namespace

Report analyze(Job& job, Thresholds thresholds, size_t top) {
  Report report;
  report.folders.assign(job.selection.folders.begin(), job.selection.folders.end());
  report.seconds = duration_of(job);
  report.at = job.selection.at;
  report.since = job.selection.since;
  report.processes = job.tree.processes;
  report.snapshots = job.tree.snapshots;
  for (const MergedSite& site : job.sites) {
    report.totals[index_of(site.kind)] += site.amount;
    if (site.reserved) report.reserved += site.amount;
  }
  report.folded = merged(job.trace.folded);
  for (const Folded& folded : report.folded) {
    for (size_t kind = 0; kind < kKindCount; ++kind) report.totals[kind] += folded.totals[kind];
  }
  const Leaks leaks = find_leaks(job, thresholds);
  report.findings = leaks.findings;
  report.explanations = explain_resident_growth(job);
  report.too_short = report.seconds < kShortestRun;
  for (const auto& [rule, amount] : leaks.suppressed)
    report.suppressed.push_back({rule->text, rule->built_in, amount});
  std::ranges::sort(report.suppressed, {}, &Suppressed::rule);
  list_sites(job, leaks, top, report);
  draw_curves(job, report);

  const auto warn = [&](const auto& more) {
    report.warnings.insert(report.warnings.end(), more.begin(), more.end());
  };
  warn(job.trace.problems);
  warn(job.tree.problems);
  report.complete = report.warnings.empty();
  warn(job.tree.warnings);
  warn(job.warnings);
  warn(job.symbolizer.warnings());
  return report;
}

}  // namespace leakline
