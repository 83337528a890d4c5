#include "report/analyze/job/job.h"

#include "interpose/format/hash.h"
#include "report/analyze/job/process_state.h"
#include "report/analyze/job/segments.h"

namespace leakline {

Job::Job(Trace read, const Selection& chosen, const Suppressions& suppressions, Binaries& binaries)
    : selection(chosen),
      trace(std::move(read)),
      tree(build_process_tree(trace, suppressions)),
      symbolizer(trace.stacks, binaries),
      facts(trace.stacks, symbolizer),
      states(states_at(tree, selection.at ? &Image::at : nullptr)) {
  make_sites();
  if (selection.since) {
    std::vector<ProcessState> before = states_at(tree, &Image::since);
    leave_out_unmatched(before);
    count(before, false);
  }
  segments = count(states, true);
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

void Job::make_sites() {
  std::unordered_map<uint64_t, SiteId> by_key;
  site_of.resize(tree.images.size());
  for (size_t process = 0; process < tree.images.size(); ++process) {
    if (tree.images[process] == nullptr) continue;
    for (const Cell& cell : tree.images[process]->ledger.cells) {
      const bool reserved = cell.kind == Kind::mmap && (cell.flags & format::kReserved) != 0;
      const uint64_t key =
          mix(facts.site_key(cell.stack, cell.kind), 2 * index_of(cell.kind) + (reserved ? 1 : 0));
      const auto [entry, added] = by_key.try_emplace(key, sites.size());
      if (added) sites.push_back({.kind = cell.kind, .reserved = reserved});
      MergedSite& site = sites[entry->second];
      if (cell.amount.bytes + cell.amount.count > site.largest_cell) {
        site.largest_cell = cell.amount.bytes + cell.amount.count;
        site.stack = cell.stack;
      }
      site_of[process].push_back(entry->second);
    }
  }
}

// A process that was running but is not in the snapshot has no change that we could know.
void Job::leave_out_unmatched(std::vector<ProcessState>& before) {
  const double then =
      std::ranges::find(tree.snapshots, *selection.since, &SnapshotMark::number)->seconds;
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
  std::vector<HeldSegment> held = match_segments(*this, moment);
  for (const HeldSegment& entry : held) {
    const Segment& segment = entry.segment;
    charge(entry.maker.value_or(entry.cells.front()).first, segment.site, {1, segment.bytes});
    if (!is_current) continue;
    MergedSite& site = sites[segment.site];
    site.processes.insert(segment.holders.begin(), segment.holders.end());
    site.mappers.insert(segment.mappers.begin(), segment.mappers.end());
    site.names.push_back(segment.name);
  }
  return held;
}

void Job::suppress(const Suppressions& suppressions) {
  for (const Rule* rule : tree.excuses) suppressed[rule] += {1, 0};
  for (MergedSite& site : sites) {
    std::vector<const Frame*> frames;
    if (suppressions.has_stack_rules()) {
      for (const FrameId frame : symbolizer.stack_of(site.stack))
        frames.push_back(&symbolizer.frames()[frame]);
    }
    site.suppressed_by =
        suppressions.match(site.kind, frames, site.names.empty() ? site.past_names : site.names);
    if (site.suppressed_by != nullptr) site.suppressed = site.amount;
    if (!site.suppressed.empty()) suppressed[site.suppressed_by] += site.amount;
  }
  for (HeldSegment& held : segments) {
    MergedSite& site = sites[held.segment.site];
    held.suppressed_by = site.suppressed_by;
    if (held.suppressed_by != nullptr) continue;
    held.suppressed_by = suppressions.match_name(Kind::shm, held.segment.name);
    if (held.suppressed_by == nullptr)
      held.suppressed_by = suppressions.match_name(Kind::shm, held.path);
    if (held.suppressed_by == nullptr) continue;
    site.suppressed += {1, held.segment.bytes};
    suppressed[held.suppressed_by] += {1, held.segment.bytes};
  }
}

// As in LeakSanitizer, a suppressed block is a root, so what it points to is not lost.
void Job::excuse_blocks_of_suppressed() {
  for (int process = 0; process < std::ssize(tree.images); ++process) {
    if (tree.images[process] == nullptr) continue;
    const auto rule_for = [&](Ref cell) {
      const auto site = site_at(process, cell);
      return site ? sites[*site].suppressed_by : nullptr;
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
