#include "report/analyze/summary/site_list.h"

#include "report/analyze/job/process_state.h"
#include "report/analyze/timeline/moments.h"
#include "report/base/name_groups.h"
#include "report/model/site_mentions.h"

namespace leakline {
namespace {

// By site. A teardown frees what a line had kept, so what is left at exit says little of it.
std::vector<Amount> amounts_before_teardown(const Job& job, Thresholds thresholds) {
  std::vector<Amount> released(job.sites.size());
  for (const Process& process : job.tree.processes) {
    if (!lasted_to_the_end(process, job.seconds) || process.is_tool) continue;
    // A site's cells are added up first, since what one has lost another may have gained.
    std::unordered_map<SiteId, Amount> most;
    for (const std::vector<Amount>& state : states_before_teardown(job, process.id)) {
      std::unordered_map<SiteId, Amount> more;
      for (size_t index = 0; index < state.size(); ++index) {
        const Amount change = state[index] - job.states[process.id].amounts[index];
        if (!change.empty()) more[job.site_of[process.id][index]] += change;
      }
      for (const auto& [id, amount] : more) {
        const Kind kind = job.sites[id].kind;
        if (kind != Kind::shm && weight_of(kind, amount) > weight_of(kind, most[id]))
          most[id] = amount;
      }
    }
    for (const auto& [id, amount] : most) released[id] += amount;
  }
  for (SiteId id = 0; id < job.sites.size(); ++id) {
    const MergedSite& site = job.sites[id];
    const int64_t least = weighed_in_bytes(site.kind) ? thresholds.bytes : thresholds.count;
    released[id] =
        site.amount + (weight_of(site.kind, released[id]) >= least ? released[id] : Amount{});
  }
  return released;
}

// By site. Processes hold the same shared memory, so that counts for the one that has the most.
std::vector<Amount> amounts_at(const Job& job, double seconds) {
  std::vector<Amount> amounts(job.sites.size());
  for (int process = 0; process < std::ssize(job.states); ++process) {
    if (job.ledger_of(process) == nullptr || !job.memory.is_alive(process, seconds)) continue;
    const ProcessState state =
        state_at_tick(job.tree, job.memory, process, job.memory.tick_of(process, seconds));
    for (size_t index = 0; index < state.amounts.size(); ++index) {
      const SiteId site = job.site_of[process][index];
      if (job.sites[site].kind != Kind::shm) {
        amounts[site] += state.amounts[index];
      } else if (state.amounts[index].bytes > amounts[site].bytes) {
        amounts[site] = state.amounts[index];
      }
    }
  }
  return amounts;
}

std::vector<SiteId> choose_sites(const Job& job, const std::vector<int*>& mentions,
                                 const std::vector<Amount>& amounts,
                                 const std::vector<Amount>& at_peak, size_t top) {
  std::vector<bool> is_mentioned(job.sites.size());
  for (const int* site : mentions) is_mentioned[*site] = true;
  std::vector<SiteId> chosen;
  for (SiteId id = 0; id < job.sites.size(); ++id) {
    const bool holds = !amounts[id].empty() || !at_peak[id].empty();
    if (is_mentioned[id] || (holds && !job.sites[id].is_summary)) chosen.push_back(id);
  }
  const bool is_live = job.is_live();
  std::ranges::stable_sort(chosen, {}, [&](SiteId id) {
    const MergedSite& site = job.sites[id];
    return rank_in_list(site.kind, site.reserved, is_live ? site.held : amounts[id]);
  });
  std::array<size_t, kKindCount> others{};
  std::erase_if(chosen, [&](SiteId id) {
    return !is_mentioned[id] && ++others[index_of(job.sites[id].kind)] > top && top != 0;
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
      pattern.replace(at, pid.size(), 1, '*');
  }
}

Site describe_site(Job& job, const MergedSite& merged, int id, Detail detail) {
  constexpr size_t kExamples = 8;
  Site site;
  site.id = id;
  site.kind = merged.kind;
  site.amount = merged.amount;
  site.held = merged.held;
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
  site.pool = merged.pool;
  site.device = merged.device;
  site.is_import = job.facts.is_loading_code(merged.stack);
  site.during = merged.during != 0;
  if (detail != Detail::without_stacks)
    site.stack = job.frames_of(merged, detail != Detail::without_libraries);
  site.blame = job.facts.blame(merged.blamed_stack());
  return site;
}

}  // namespace

void list_sites(Job& job, const Leaks& leaks, Thresholds thresholds, size_t top, Detail detail,
                Report& report) {
  const std::vector<int*> mentions = mentions_of_sites(report);
  const std::vector<Amount> before_teardown = amounts_before_teardown(job, thresholds);
  std::vector<Amount> at_peak(job.sites.size());
  std::vector<Amount> at_start(job.sites.size());
  if (detail == Detail::for_page && !job.selection.since) {
    at_peak = amounts_at(job, job.memory.peak().seconds);
    at_start = amounts_at(job, working_time_of(job).start);
  }
  for (SiteId id = 0; id < job.sites.size(); ++id) {
    const MergedSite& site = job.sites[id];
    if (!site.reserved && job.facts.is_loading_code(site.stack))
      report.imports[index_of(site.kind)] += job.is_live() ? site.held : before_teardown[id];
  }
  std::vector<int> listed_as(job.sites.size(), -1);
  for (const SiteId id : choose_sites(job, mentions, before_teardown, at_peak, top)) {
    listed_as[id] = static_cast<int>(report.sites.size());
    report.sites.push_back(describe_site(job, job.sites[id], listed_as[id], detail));
    report.sites.back().before_teardown = before_teardown[id];
    report.sites.back().at_peak = at_peak[id];
    report.sites.back().since_start = before_teardown[id] - at_start[id];
    if (leaks.grown.contains(id)) report.sites.back().grown = leaks.grown.at(id);
  }
  for (int* site : mentions) *site = listed_as[*site];
  for (const Finding& finding : report.findings) {
    for (const int id : finding.sites) {
      Site& site = report.sites[id];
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

}  // namespace leakline
