#include "report/analyze/job/job.h"

#include <cmath>

#include "interpose/format/hash.h"
#include "report/analyze/job/process_state.h"
#include "report/analyze/job/segments.h"
#include "report/analyze/job/tools.h"
#include "report/base/words.h"
#include "report/symbolize/entry_points.h"

namespace leakline {
namespace {

double time_of_snapshot(const ProcessTree& tree, int number) {
  return std::ranges::find(tree.snapshots, number, &SnapshotMark::number)->seconds;
}

double duration_of(const ProcessTree& tree, const Selection& selection) {
  if (selection.at) return time_of_snapshot(tree, *selection.at);
  return tree.processes.empty() ? 0 : std::ranges::max(tree.processes, {}, &Process::ended).ended;
}

std::optional<int64_t> start_on_this_host(const Trace& trace) {
  const auto first = std::ranges::find(trace.images, own_host(),
                                       [](const Image& image) { return image.ledger.host; });
  return first == trace.images.end() ? std::nullopt
                                     : std::optional(first->ledger.identity.start_unix_ns);
}

}  // namespace

Job::Job(Trace read, const Selection& chosen, const Suppressions& suppressions, Binaries& binaries,
         const std::string& ownership_rules)
    : selection(chosen),
      trace(std::move(read)),
      tree(build_process_tree(trace, selection, suppressions)),
      symbolizer(trace.stacks, binaries, ownership_rules + rules_for_entry_points(trace),
                 trace.looks),
      packages(trace.packages, start_on_this_host(trace)),
      facts(trace.stacks, symbolizer),
      seconds(duration_of(tree, selection)),
      memory(tree, seconds),
      states(selection.at_peak ? states_at_peak(tree, memory)
                               : states_at(tree, selection.at ? &Image::at : nullptr)) {
  apply_only();
  mark_tools(*this, ownership_rules);
  make_sites();
  std::vector<ProcessState> without_the_dead;
  if (selection.since) {
    std::vector<ProcessState> before = states_at(tree, &Image::since);
    leave_out_unmatched(before);
    without_the_dead = states;
    forget_the_dead(tree, before, without_the_dead, seconds);
    count(before, false);
  }
  segments = count(selection.since ? without_the_dead : states, true);
  if (selection.at_peak) count_shared_memory_at_peak();
  count_held();
  suppress(suppressions);
  excuse_blocks_of_suppressed();
}

const Ledger* Job::ledger_of(int process) const {
  return tree.images[process] == nullptr ? nullptr : &tree.images[process]->ledger;
}

std::optional<SiteId> Job::site_at(int process, Ref ref) const {
  const Ledger* ledger = ledger_of(process);
  const Cell* cell = ledger == nullptr ? nullptr : ledger->cell(ref);
  if (cell == nullptr) return std::nullopt;
  return site_of[process][cell - ledger->cells.data()];
}

uint32_t Job::stack_meanwhile(const Cell& cell) const {
  return !facts.blame(cell.stack) && facts.blame(cell.during) ? cell.during : 0;
}

std::vector<FrameId> Job::frames_of(const MergedSite& site, bool with_libraries) {
  std::vector<FrameId> frames = symbolizer.stack_of(site.stack, with_libraries);
  const std::vector<FrameId> meanwhile = symbolizer.stack_of(site.during, with_libraries);
  frames.insert(frames.end(), std::ranges::find(meanwhile, facts.blame(site.during)),
                meanwhile.end());
  return frames;
}

void Job::apply_only() {
  for (const Process& process : tree.processes) {
    if (!process.is_left_out) continue;
    states[process.id].included = false;
    left_out += process.state == State::replaced ? 0 : 1;
  }
  std::erase_if(trace.folded, [&](const Folded& folded) {
    const bool is_out = is_left_out(selection, joined(folded.command, " "));
    left_out += is_out ? folded.count : 0;
    return is_out;
  });
}

void Job::make_sites() {
  std::unordered_map<uint64_t, SiteId> by_key;
  site_of.resize(tree.images.size());
  for (size_t process = 0; process < tree.images.size(); ++process) {
    if (tree.images[process] == nullptr) continue;
    const bool is_summary = tree.images[process]->ledger.has(format::kSummarized);
    for (const Cell& cell : tree.images[process]->ledger.cells) {
      const bool reserved = cell.kind == Kind::mmap && (cell.flags & format::kReserved) != 0;
      const uint32_t during = stack_meanwhile(cell);
      const uint64_t sort = index_of(cell.kind) << 16 | format::flags_of(cell.pool()) |
                            format::flags_of_device(cell.device().value_or(format::kNoDevice)) |
                            (cell.flags & format::kUncounted) | (is_summary ? 2 : 0) |
                            (reserved ? 1 : 0);
      const uint64_t key = mix(mix(facts.site_key(cell.stack, cell.kind), sort),
                               during == 0 ? 0 : facts.line_key(during));
      const auto [entry, added] = by_key.try_emplace(key, sites.size());
      if (added)
        sites.push_back({.kind = cell.kind,
                         .reserved = reserved,
                         .pool = cell.pool(),
                         .device = cell.device(),
                         .exact = !cell.has(format::kUncounted),
                         .is_summary = is_summary});
      MergedSite& site = sites[entry->second];
      if (cell.amount.bytes + cell.amount.count > site.largest_cell) {
        site.largest_cell = cell.amount.bytes + cell.amount.count;
        site.stack = cell.stack;
        site.during = during;
      }
      site_of[process].push_back(entry->second);
    }
  }
}

// Leaves out the processes that were running at the snapshot but are not in it, since their change
// from then on cannot be known.
void Job::leave_out_unmatched(std::vector<ProcessState>& before) {
  const double then = time_of_snapshot(tree, *selection.since);
  int left_out = 0;
  for (const Process& process : tree.processes) {
    ProcessState& now = states[process.id];
    if (!now.included) before[process.id].included = false;
    if (!now.included || before[process.id].included || process.started > then) continue;
    now.included = false;
    left_out += process.ended > then ? 1 : 0;
  }
  if (left_out > 0) {
    warnings.push_back("snapshot " + std::to_string(*selection.since) + " lacks " +
                       std::to_string(left_out) +
                       " of the processes that were running, so they are left out");
  }
}

std::vector<HeldSegment> Job::count(const std::vector<ProcessState>& moment, bool is_current) {
  const auto charge = [&](int process, SiteId id, Amount amount) {
    if (!is_current) amount = -amount;
    sites[id].amount += amount;
    sites[id].processes.insert(process);
    tree.processes[process].totals[index_of(sites[id].kind)] += amount;
  };
  for (int process = 0; process < std::ssize(moment); ++process) {
    const ProcessState& state = moment[process];
    if (!state.included) continue;
    const std::vector<Cell>& cells = ledger_of(process)->cells;
    for (size_t index = 0; index < cells.size(); ++index) {
      const Cell& cell = cells[index];
      if (row_of(cell.kind).is_sampled && state.sampled)
        sites[site_of[process][index]].exact = false;
      // Segments are counted once for the job, below.
      if (cell.kind == Kind::shm || state.amounts[index].empty()) continue;
      if (cell.kind != Kind::heap || !facts.is_cpp_library_startup(cell.stack))
        charge(process, site_of[process][index], state.amounts[index]);
    }
    for (const Resource& resource : state.resources) {
      const bool is_live = resource.has(format::kLive);
      if (is_current && is_live && resource.role == format::Role::descriptor &&
          resource.cell == 0) {
        ++tree.processes[process].inherited_fds;
      }
      const auto site =
          is_current && !resource.name.empty() ? site_at(process, resource.cell) : std::nullopt;
      if (!site || (is_live && resource.role == format::Role::segment)) continue;
      const bool is_segment = sites[*site].kind == Kind::shm;
      (is_live ? sites[*site].names : sites[*site].past_names)
          .push_back(is_segment ? segment_name(resource.name) : resource.name);
    }
  }
  std::vector<HeldSegment> outstanding = match_segments(*this, moment);
  for (const HeldSegment& entry : outstanding) {
    const Segment& segment = entry.segment;
    charge(entry.maker.value_or(entry.cells.front()).first, segment.site, {1, segment.bytes});
    if (!is_current) continue;
    MergedSite& site = sites[segment.site];
    site.processes.insert(segment.holders.begin(), segment.holders.end());
    site.mappers.insert(segment.mappers.begin(), segment.mappers.end());
    site.names.push_back(segment.name);
  }
  return outstanding;
}

// The peak has no records of single segments, so those that processes share cannot be matched. Two
// sums count no segment twice: what all the processes created, and what any one process holds. This
// takes the largest such sum.
void Job::count_shared_memory_at_peak() {
  constexpr int kMakers = -1;
  std::map<int, std::map<SiteId, Amount>> choices;
  std::map<int, int64_t> bytes;
  for_each_cell([&](int process, const Cell& cell, SiteId site) {
    if (cell.kind != Kind::shm) return;
    const Amount amount = states[process].amounts[&cell - ledger_of(process)->cells.data()];
    for (const int choice : {process, kMakers}) {
      if (choice == kMakers && (cell.flags & format::kCreates) == 0) continue;
      choices[choice][site] += amount;
      bytes[choice] += amount.bytes + amount.count;
    }
  });
  if (bytes.empty()) return;
  const int most =
      std::ranges::max_element(bytes, {}, [](const auto& entry) { return entry.second; })->first;
  for (const auto& [site, amount] : choices[most]) sites[site].held = sites[site].amount += amount;
}

void Job::count_held() {
  for (int process = 0; process < std::ssize(states); ++process) {
    const ProcessState& state = states[process];
    if (!state.included || !state.running) continue;
    const std::vector<Cell>& cells = ledger_of(process)->cells;
    int64_t threads = 0;
    for (size_t index = 0; index < cells.size(); ++index) {
      const Cell& cell = cells[index];
      if (cell.kind == Kind::thread) threads += state.amounts[index].count;
      if (cell.kind != Kind::shm &&
          (cell.kind != Kind::heap || !facts.is_cpp_library_startup(cell.stack)))
        sites[site_of[process][index]].held += state.amounts[index];
    }
    const std::optional<int64_t> now =
        selection.is_at_end() ? tree.images[process]->threads : std::nullopt;
    inherited[index_of(Kind::thread)].count += now.value_or(threads + 1) - threads;
    inherited[index_of(Kind::fd)].count += tree.processes[process].inherited_fds;
  }
  for (const HeldSegment& entry : segments) {
    const Segment& segment = entry.segment;
    if (segment.named ||
        std::ranges::any_of(segment.holders, [&](int holder) { return states[holder].running; }))
      sites[segment.site].held += {1, segment.bytes};
  }
  held = inherited;
  for (const MergedSite& site : sites) held[index_of(site.kind)] += site.held;
}

void Job::warn_of_idle_rules(const Suppressions& suppressions, const std::set<const Rule*>& used) {
  // A job that goes on may yet give a rule something to match.
  if (!selection.is_at_end() || std::ranges::any_of(states, &ProcessState::running)) return;
  for (const Rule& rule : suppressions.rules()) {
    if (!rule.built_in && !used.contains(&rule))
      warnings.push_back(rule.origin + ": the rule " + rule.text + kMatchedNothing);
  }
}

void Job::suppress(const Suppressions& suppressions) {
  std::set<const Rule*> used(tree.excuses.begin(), tree.excuses.end());
  for (const Rule* rule : tree.excuses) suppressed[rule] += {1, 0};
  for (MergedSite& site : sites) {
    std::vector<const Frame*> frames;
    if (suppressions.has_stack_rules()) {
      for (const FrameId frame : frames_of(site)) frames.push_back(&symbolizer.frames()[frame]);
    }
    for (const Rule* rule : suppressions.matches(
             site.kind, frames, site.names.empty() ? site.past_names : site.names)) {
      used.insert(rule);
      const Rule*& first = rule->reason
                               ? site.reason_suppressed_by[static_cast<size_t>(*rule->reason)]
                               : site.suppressed_by;
      if (first == nullptr) first = rule;
    }
    if (site.suppressed_by != nullptr) site.suppressed = site.amount;
    if (!site.suppressed.empty()) suppressed[site.suppressed_by] += site.amount;
  }
  for_each_cell([&](int /*process*/, const Cell& cell, SiteId id) {
    const Rule* rule = sites[id].excuse_for(Reason::lost);
    if (rule != nullptr && rule->is_sanitizers) sites[id].suppressed += cell.lost;
  });
  for (HeldSegment& entry : segments) {
    MergedSite& site = sites[entry.segment.site];
    for (const std::string& name : {entry.segment.name, entry.path}) {
      for (const Rule* rule : suppressions.matches(Kind::shm, {}, {name})) {
        used.insert(rule);
        if (entry.suppressed_by == nullptr &&
            rule->reason.value_or(Reason::left_behind) == Reason::left_behind)
          entry.suppressed_by = rule;
      }
    }
    if (site.suppressed_by != nullptr) entry.suppressed_by = site.suppressed_by;
    if (entry.suppressed_by == nullptr || site.suppressed_by != nullptr) continue;
    if (!entry.suppressed_by->reason) site.suppressed += {1, entry.segment.bytes};
    suppressed[entry.suppressed_by] += {1, entry.segment.bytes};
  }
  warn_of_idle_rules(suppressions, used);
}

// As in LeakSanitizer, a suppressed block is a root, so what it points to is not lost.
void Job::excuse_blocks_of_suppressed() {
  for (int process = 0; process < std::ssize(tree.images); ++process) {
    if (tree.images[process] == nullptr) continue;
    const auto rule_for = [&](Ref cell) {
      const auto site = site_at(process, cell);
      return site ? sites[*site].excuse_for(Reason::lost) : nullptr;
    };
    for (Cell& cell : tree.images[process]->ledger.cells) {
      for (const LostShare& share : cell.lost_shares) {
        const auto holder = std::ranges::find_if(share.holders, rule_for);
        if (holder == share.holders.end() || rule_for(cell.ref) != nullptr) continue;
        cell.lost += -share.amount;
        suppressed[rule_for(*holder)] += share.amount;
        sites[*site_at(process, cell.ref)].suppressed += share.amount;
      }
    }
  }
}

}  // namespace leakline
