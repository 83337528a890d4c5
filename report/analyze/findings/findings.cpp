#include "report/analyze/findings/findings.h"

#include <cmath>

#include "report/analyze/findings/attribution.h"
#include "report/analyze/findings/facts.h"
#include "report/analyze/findings/gpu_pools.h"
#include "report/analyze/findings/growing.h"
#include "report/analyze/findings/keepers.h"
#include "report/analyze/findings/time_left.h"
#include "report/base/units.h"

namespace leakline {
namespace {

// By Outcome.
constexpr std::array<std::optional<Cause>, 6> kCausesOfOutcomes = {
    std::nullopt,   Cause::released,  Cause::stopped_growing,
    Cause::filling, Cause::undecided, std::nullopt};

std::vector<Evidence> gather(const Job& job, const std::vector<Suspects>& lines,
                             const Timeline& timeline, Thresholds thresholds) {
  std::vector<Evidence> all;
  const auto add = [&](std::vector<Evidence> more) {
    std::ranges::move(more, std::back_inserter(all));
  };
  for (Evidence& evidence : find_growing(job, timeline, thresholds))
    add(attribute(job, std::move(evidence)));
  // A snapshot can show only growth. The other reasons are known once a process has ended.
  const bool at_end = job.selection.is_at_end();
  for (const Suspects& suspects : lines) {
    if (at_end && weighed_in_bytes(suspects.kind)) add(find_cycles(job, suspects, thresholds));
    if (at_end && suspects.kind == Kind::heap) add(find_lost(job, suspects, thresholds));
  }
  mark_gpu_pools(job, all);
  add_keepers(job, all);
  if (at_end) add(find_left_behind(job, thresholds));
  if (at_end) add(find_test_leaks(job));
  for (Evidence& evidence : all) {
    if (!evidence.growth) continue;
    evidence.decision = decide(*evidence.growth, evidence.bound);
    evidence.explained_by = kCausesOfOutcomes[static_cast<size_t>(evidence.decision.outcome)];
  }
  return all;
}

std::vector<Group> group_by_cause(const std::vector<Evidence>& all) {
  std::map<LineKey, LineKey> leaders;
  std::set<LineKey> holders;
  for (const Evidence& evidence : all) {
    leaders[evidence.line] = evidence.line;
    if (evidence.kind == Kind::shm || evidence.kind == Kind::thread) holders.insert(evidence.line);
  }
  const auto leader_of = [&](LineKey line) {
    while (leaders[line] != line) line = leaders[line] = leaders[leaders[line]];
    return line;
  };
  std::map<std::string, LineKey> by_keeper;
  std::map<LineKey, size_t> depths;
  for (const Evidence& evidence : all) {
    const auto join = [&](LineKey other) { leaders[leader_of(evidence.line)] = leader_of(other); };
    for (const LineKey cause : evidence.causes) {
      if (holders.contains(cause)) join(cause);
    }
    for (const LineKey above : evidence.hangs_from) {
      if (leaders.contains(above)) join(above);
    }
    depths[evidence.line] += evidence.hangs_from.size();
    if (evidence.keeper)
      join(by_keeper.try_emplace(evidence.keeper->identity_with_filler(), evidence.line)
               .first->second);
  }
  std::map<LineKey, Group> by_leader;
  for (const Evidence& evidence : all) by_leader[leader_of(evidence.line)].push_back(&evidence);
  std::vector<Group> groups;
  for (auto& [leader, group] : by_leader) {
    std::ranges::stable_sort(group, {}, [&](const Evidence* evidence) {
      // Of a line's heap blocks and pymalloc arenas, the larger leads. Of lost blocks, those that
      // the others hang from do.
      const bool is_like_heap = evidence->approximate && evidence->kind == Kind::mmap;
      return std::tuple(row_of(is_like_heap ? Kind::heap : evidence->kind).precedence,
                        depths[evidence->line], evidence->reason, !evidence->makes_segments,
                        -evidence->amount.bytes, -evidence->amount.count);
    });
    groups.push_back(std::move(group));
  }
  return groups;
}

std::vector<std::string> clauses_of(const Evidence& evidence) {
  const Growth& growth = *evidence.growth;
  const std::string time = format_duration(growth.lasted);
  std::vector<std::string> clauses = {
      evidence.steps ? "kept more over about " + format_count(std::llround(*evidence.steps)) +
                           " steps in " + time
                     : "kept more all through " + time,
      std::string(evidence.decision.ground)};
  if (growth.pinned_bytes > static_cast<double>(evidence.amount.bytes))
    clauses.emplace_back("free memory piled up in step with its blocks");
  return clauses;
}

void add_growth(const Job& job, const Group& group, const Evidence& evidence, Finding& finding) {
  if (!evidence.test.empty()) {
    if (!finding.grown.empty()) return;
    finding.grown = evidence.amount;
    finding.curve_in_bytes = evidence.in_bytes;
    finding.count_per_step = evidence.amount.count;
    finding.bytes_per_step = evidence.amount.bytes;
    return;
  }
  const Rate rate = rate_of(job, group, evidence, false);
  if (finding.curve.empty()) {
    finding.curve = evidence.curve;
    finding.curve_in_bytes = evidence.in_bytes;
    finding.evidence = clauses_of(evidence);
    finding.count_per_second = rate.count;
    if (evidence.steps) {
      finding.count_per_step = static_cast<double>(evidence.amount.count) / *evidence.steps;
      finding.bytes_per_step = static_cast<double>(evidence.amount.bytes) / *evidence.steps;
    }
  }
  // What a worker kept has ended with it, unless that was named shared memory.
  const bool adds_up =
      evidence.makes_segments || ran_side_by_side(job, *group.front(), evidence, false);
  if (adds_up && evidence.kind == finding.kinds.front() &&
      (evidence.kind != Kind::shm || evidence.makes_segments || finding.grown.empty())) {
    finding.grown += evidence.amount;
  }
  // A segment's bytes are also those of its mapping and its descriptor.
  if (finding.bytes_per_second.value_or(0) == 0) finding.bytes_per_second = rate.bytes;
  finding.resident_bytes_per_second =
      std::max(finding.resident_bytes_per_second.value_or(0), rate.resident);
  const Growth& growth = *evidence.growth;
  if (adds_up) finding.pinned_bytes += std::llround(growth.pinned_bytes);
  if (growth.is_running && growth.then <= growth.longest_wait())
    finding.rising_for = std::max(finding.rising_for, growth.lasted);
  const bool leads = evidence.kind == finding.kinds.front();
  finding.paces.push_back({*evidence.processes.begin(), leads ? evidence.bytes_per_second : 0,
                           leads ? evidence.count_per_second : 0,
                           find_limit(job, group, evidence, finding)});
}

template <class Item>
void add_once(std::vector<Item>& items, Item item) {
  if (std::ranges::count(items, item) == 0) items.push_back(item);
}

void add_ranks(const Job& job, Finding& finding) {
  std::set<int> leaking;
  std::set<int> clean;
  for (const int process : finding.processes) {
    if (const auto rank = job.tree.processes[process].rank) leaking.insert(*rank);
  }
  for (const Process& process : job.tree.processes) {
    if (!leaking.empty() && process.rank && !leaking.contains(*process.rank))
      clean.insert(*process.rank);
  }
  finding.leaking_ranks.assign(leaking.begin(), leaking.end());
  finding.clean_ranks.assign(clean.begin(), clean.end());
}

void add_what_looks_found(const Evidence& evidence, Finding& finding) {
  if (!finding.keeper) finding.keeper = evidence.keeper;
  if (evidence.keeper && evidence.keeper->identity() == finding.keeper->identity()) {
    finding.keeper->certain = finding.keeper->certain || evidence.keeper->certain;
    finding.when_full += evidence.when_full;
  }
  if (!finding.hint) finding.hint = evidence.hint;
  if (finding.cycle.empty()) finding.cycle = evidence.cycle;
}

Contribution contribution_of(const Job& job, const Evidence& evidence) {
  const bool grows = evidence.reason == Reason::growing;
  Contribution part = {evidence.reason,
                       evidence.kind,
                       job.facts.blame(evidence.blamed_stack.value_or(
                           job.sites[evidence.sites.front()].blamed_stack())),
                       {evidence.processes.begin(), evidence.processes.end()},
                       grows ? evidence.in_bytes : evidence.reason != Reason::left_behind,
                       evidence.amount};
  if (!grows) return part;
  if (evidence.test.empty())
    part.per_second = part.in_bytes ? evidence.bytes_per_second : evidence.count_per_second;
  if (evidence.steps)
    part.per_step = static_cast<double>(part.in_bytes ? part.amount.bytes : part.amount.count) /
                    *evidence.steps;
  return part;
}

Finding merge(const Job& job, const Group& group) {
  const Evidence& lead = *group.front();
  Finding finding;
  finding.blame = contribution_of(job, lead).blame;
  finding.during = finding.blame && job.sites[lead.sites.front()].during != 0;
  finding.approximate = lead.approximate;
  finding.is_in_jit = job.facts.is_in_python_jit(job.sites[lead.sites.front()].blamed_stack());
  finding.gpu_pool = lead.gpu_pool;
  finding.library = lead.library;
  finding.test = lead.test;
  finding.example = lead.example;
  finding.is_unreferenced = lead.is_unreferenced;
  std::set<int> processes;
  std::set<SiteId> listed;
  for (const Evidence* evidence : group) {
    add_once(finding.reasons, evidence->reason);
    add_once(finding.kinds, evidence->kind);
    add_what_looks_found(*evidence, finding);
    // An approximate line differs from run to run.
    if (!evidence->approximate || evidence->line == lead.line)
      finding.contributions.push_back(contribution_of(job, *evidence));
    for (const SiteId site : evidence->sites) {
      if (listed.insert(site).second) finding.sites.push_back(static_cast<int>(site));
    }
    processes.insert(evidence->processes.begin(), evidence->processes.end());
    if (evidence->reason == Reason::growing) add_growth(job, group, *evidence, finding);
    if (evidence->reason == Reason::lost) finding.lost += evidence->amount;
    if (evidence->reason == Reason::left_behind) finding.left_behind += evidence->amount;
    if (evidence->reason == Reason::cycle)
      finding.piled_bytes = std::max(finding.piled_bytes, evidence->amount.bytes);
    finding.collections = std::max(finding.collections, evidence->collections);
    std::ranges::copy(evidence->leftovers, std::back_inserter(finding.leftovers));
  }
  std::ranges::sort(finding.reasons);
  finding.processes.assign(processes.begin(), processes.end());
  add_ranks(job, finding);
  return finding;
}

void share_out_growth(const Evidence& evidence, Leaks& leaks) {
  double whole = 0;
  for (const auto& [id, share] : evidence.shares) whole += share;
  for (const auto& [id, share] : evidence.shares) {
    const auto part_of = [fraction = share / whole](int64_t amount) {
      return std::llround(static_cast<double>(amount) * fraction);
    };
    Amount& grown = leaks.grown[id];
    // Several processes may hold the same segments.
    if (evidence.kind != Kind::shm || grown.empty())
      grown += {part_of(evidence.amount.count), part_of(evidence.amount.bytes)};
  }
}

// LeakSanitizer knows only of lost blocks, so its rule covers the growth that they make up.
bool is_made_of_excused_losses(const Job& job, const Evidence& evidence, Thresholds thresholds) {
  if (evidence.reason != Reason::growing || evidence.kind != Kind::heap) return false;
  const int process = *evidence.processes.begin();
  int64_t lost = 0;
  for (const Cell& cell : job.ledger_of(process)->cells) {
    const SiteId site = *job.site_at(process, cell.ref);
    const Rule* rule = job.sites[site].excuse_for(Reason::lost);
    if (rule != nullptr && rule->is_sanitizers && evidence.shares.contains(site))
      lost += cell.lost.bytes;
  }
  return lost > 0 && evidence.amount.bytes - lost < thresholds.bytes;
}

// The worst is the one that ends the job first. Streams have no limit, but mostly go with
// descriptors.
std::pair<double, int64_t> mildness(const Finding& finding) {
  constexpr double kUsualDescriptorLimit = 65536;
  double seconds = finding.seconds_to_limit.value_or(INFINITY);
  if (finding.kinds.front() == Kind::stream && finding.count_per_second.value_or(0) > 0) {
    seconds = std::min(seconds, kUsualDescriptorLimit / *finding.count_per_second);
  }
  return {seconds, -std::max({finding.grown.bytes, finding.lost.bytes, finding.left_behind.bytes,
                              finding.piled_bytes})};
}

}  // namespace

Leaks find_leaks(const Job& job, Thresholds thresholds) {
  const std::vector<Suspects> suspects = gather_suspects(job);
  const auto least_bytes = std::llround(static_cast<double>(thresholds.bytes) / kNotable);
  Leaks leaks{.timeline = timeline_of(job, suspects, {thresholds.count, least_bytes}),
              .suppressed = job.suppressed};
  std::vector<Evidence> all = leaks.evidence = gather(job, suspects, leaks.timeline, thresholds);
  std::erase_if(all, [&](const Evidence& evidence) {
    const MergedSite& site = job.sites[evidence.sites.front()];
    const Rule* excuse = site.excuse_for(evidence.reason);
    if (evidence.explained_by.value_or(Cause::undecided) != Cause::undecided) return true;
    // What is still outstanding has been counted already.
    if (excuse != nullptr && (excuse->reason || site.suppressed.empty()))
      leaks.suppressed[excuse] += evidence.amount;
    return excuse != nullptr || is_made_of_excused_losses(job, evidence, thresholds);
  });
  for (Evidence& evidence : std::exchange(all, {})) {
    evidence.explained_by ? leaks.undecided.push_back(merge(job, {&evidence}))
                          : all.push_back(std::move(evidence));
  }
  for (const Evidence& evidence : all) share_out_growth(evidence, leaks);
  for (const Group& group : group_by_cause(all)) leaks.findings.push_back(merge(job, group));
  std::ranges::stable_sort(leaks.findings, {}, mildness);
  return leaks;
}

}  // namespace leakline
