#include "report/analyze/findings/findings.h"

#include <cmath>

#include "report/analyze/findings/attribution.h"
#include "report/analyze/findings/facts.h"
#include "report/analyze/findings/garbage.h"
#include "report/analyze/findings/gpu_pools.h"
#include "report/analyze/findings/growing.h"
#include "report/analyze/findings/keepers.h"
#include "report/analyze/findings/merge.h"
#include "report/analyze/findings/removed_files.h"
#include "report/analyze/findings/suspects.h"

namespace leakline {
namespace {

// By Outcome.
constexpr std::array<std::optional<Cause>, 6> kCausesOfOutcomes = {
    std::nullopt,   Cause::released,  Cause::stopped_growing,
    Cause::filling, Cause::undecided, std::nullopt};

std::vector<Evidence> gather(const Job& job, const std::vector<JudgedLine>& lines,
                             const Timeline& timeline, Thresholds thresholds) {
  std::vector<Evidence> all;
  const auto add = [&](std::vector<Evidence> more) {
    std::ranges::move(more, std::back_inserter(all));
  };
  for (Evidence& evidence : find_growing(job, timeline, thresholds))
    add(attribute(job, std::move(evidence)));
  // A snapshot can show only growth. The other reasons are known once a process has ended.
  const bool at_end = job.selection.is_at_end();
  for (const JudgedLine& judged : lines) {
    if (at_end && weighed_in_bytes(judged.kind)) add(find_cycles(job, judged, thresholds));
    if (at_end && judged.kind == Kind::heap) add(find_lost(job, judged, thresholds));
  }
  mark_gpu_pools(job, all);
  add_keepers(job, all);
  if (at_end) add(find_left_behind(job, thresholds));
  if (at_end) add(find_test_leaks(job));
  for (Evidence& evidence : all) {
    if (!evidence.growth) continue;
    evidence.decision = decide(*evidence.growth, evidence.bound);
    if (evidence.kind == Kind::file && were_removed_by_the_job(job, evidence))
      evidence.decision = {Outcome::released, "another process of the job removed them"};
    evidence.explained_by = kCausesOfOutcomes[static_cast<size_t>(evidence.decision.outcome)];
    allow_for_garbage(job, evidence);
  }
  add_suspects(job, all);
  return all;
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

// The sort key of findings, in which the worst is the one that ends the job first. Streams have no
// limit of their own, but most have a descriptor, so the usual limit on those is applied.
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

void sort_worst_first(std::vector<Finding>& findings) {
  std::ranges::stable_sort(findings, {}, mildness);
}

Leaks find_leaks(const Job& job, Thresholds thresholds) {
  const std::vector<JudgedLine> judged = gather_judged_lines(job);
  const auto least_bytes = std::llround(static_cast<double>(thresholds.bytes) / kNotable);
  Leaks leaks{.timeline = timeline_of(job, judged, {thresholds.count, least_bytes}),
              .suppressed = job.suppressed};
  std::vector<Evidence> all = leaks.evidence = gather(job, judged, leaks.timeline, thresholds);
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
  sort_worst_first(leaks.findings);
  return leaks;
}

}  // namespace leakline
