#include "report/analyze/findings/merge.h"

#include <cmath>

#include "report/analyze/findings/stack_packages.h"
#include "report/analyze/findings/suspects.h"
#include "report/base/units.h"

namespace leakline {
namespace {

// Whether the function that has the line also trains, about as often as the line runs.
bool trains_in_step(const Job& job, const Evidence& evidence, const Frame& line) {
  const double steps = evidence.steps.value_or(0);
  return std::ranges::any_of(
      job.ledger_of(*evidence.processes.begin())->cells, [&](const Cell& cell) {
        if (job.facts.work(cell.stack) != Work::trains || cell.acquired < steps / 2 ||
            cell.acquired > 2 * steps)
          return false;
        const std::optional<FrameId> blame = job.facts.blame(cell.stack);
        return blame && job.symbolizer.frames()[*blame].function == line.function;
      });
}

// The name of the user's function if it is a library's callback, and otherwise empty. A library may
// call it many times in one step, as for each row of a table, so its runs are not steps. Known
// frameworks call the user's code once for each batch or request, except in their data sets.
std::string callback_of(const Job& job, const Evidence& evidence) {
  const uint32_t stack = job.sites[evidence.sites.front()].stack;
  const std::optional<StackPackages> packages = packages_on(job, stack);
  if (!packages || packages->around.empty() || !evidence.test.empty()) return "";
  const Frame line = job.symbolizer.frames()[job.facts.blame(stack).value()];
  const bool is_step = job.facts.work(stack) != Work::none || line.function == "<module>" ||
                       line.function.ends_with("_step") || packages->line_is_called_by_user ||
                       trains_in_step(job, evidence, line);
  return is_step ? "" : line.function;
}

// Nothing if another large line of the finding ran far more or less often, since it is then unknown
// which of them runs once in a step.
std::optional<double> agreed_steps(const Group& group, const Evidence& lead) {
  const auto disagrees = [&](const Evidence* other) {
    if (!other->steps || other->kind != lead.kind || other->processes != lead.processes ||
        4 * weight_of(lead.kind, other->amount) < weight_of(lead.kind, lead.amount))
      return false;
    const auto [fewer, more] = std::minmax(*other->steps, *lead.steps);
    return more > 1.5 * fewer;
  };
  return !lead.steps || std::ranges::any_of(group, disagrees) ? std::nullopt : lead.steps;
}

std::vector<std::string> clauses_of(const Evidence& evidence, std::optional<double> steps,
                                    const std::string& callback) {
  const Growth& growth = *evidence.growth;
  const std::string time = format_duration(growth.lasted);
  std::vector<std::string> clauses = {
      steps ? "kept more over about " + format_count(std::llround(*steps)) +
                  (callback.empty() ? " steps in " : " runs of the line in ") + time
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
    const std::optional<double> steps = agreed_steps(group, evidence);
    finding.callback = callback_of(job, evidence);
    finding.evidence = clauses_of(evidence, steps, finding.callback);
    finding.count_per_second = rate.count;
    if (steps) {
      // The finding's other lines in this process are assumed to run in the leading line's steps.
      Amount amount;
      for (const Evidence* each : group) {
        if (each->reason == Reason::growing && each->kind == evidence.kind &&
            each->processes == evidence.processes &&
            (each == &evidence || each->line != evidence.line))
          amount += each->amount;
      }
      finding.count_per_step = static_cast<double>(amount.count) / *steps;
      finding.bytes_per_step = static_cast<double>(amount.bytes) / *steps;
    }
  }
  if (!finding.calls && evidence.line == group.front()->line &&
      evidence.processes == group.front()->processes)
    finding.calls = evidence.steps;
  // A worker's memory is freed when it ends, so only processes that ran side by side add up. Named
  // shared memory outlives its maker, and always adds up.
  const bool adds_up =
      evidence.makes_segments || ran_side_by_side(job, *group.front(), evidence, false);
  if (adds_up && evidence.kind == finding.kinds.front() &&
      (evidence.kind != Kind::shm || evidence.makes_segments || finding.grown.empty())) {
    finding.grown += evidence.amount;
  }
  // The calls are those of one process, and `grown` is the sum of several.
  if (evidence.processes != group.front()->processes) finding.calls = 0;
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

}  // namespace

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
  std::map<std::tuple<std::string, std::string, Fault>, LineKey> by_fault;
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
    // One fault of a library's shows at each line that calls into it.
    if (const auto& suspect = evidence.suspect;
        suspect && !evidence.keeper && !suspect->type.empty())
      join(by_fault
               .try_emplace({suspect->package.name, suspect->type, suspect->fault}, evidence.line)
               .first->second);
  }
  std::map<LineKey, Group> by_leader;
  for (const Evidence& evidence : all) by_leader[leader_of(evidence.line)].push_back(&evidence);
  std::vector<Group> groups;
  for (auto& [leader, group] : by_leader) {
    std::ranges::stable_sort(group, {}, [&](const Evidence* evidence) {
      // Between a line's heap blocks and its pymalloc arenas, the larger amount leads the finding.
      // Among lost blocks, those that point to the others lead.
      const bool is_like_heap = evidence->approximate && evidence->kind == Kind::mmap;
      return std::tuple(row_of(is_like_heap ? Kind::heap : evidence->kind).precedence,
                        depths[evidence->line], evidence->reason, !evidence->makes_segments,
                        -evidence->amount.bytes, -evidence->amount.count);
    });
    groups.push_back(std::move(group));
  }
  return groups;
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
  finding.is_unreferenced = lead.is_unreferenced && lead.kind == Kind::heap;
  std::set<int> processes;
  std::set<SiteId> listed;
  for (const Evidence* evidence : group) {
    add_once(finding.reasons, evidence->reason);
    add_once(finding.kinds, evidence->kind);
    add_what_looks_found(*evidence, finding);
    // An approximate line differs from run to run, so a baseline could not match it.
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
  add_suspect_to_finding(job, group, finding);
  return finding;
}

}  // namespace leakline
