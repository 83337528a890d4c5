// Gathers the suspects, and finds the evidence for every reason but `growing`, which is in
// growth.cpp.
#include "report/analyze/verdicts/evidence.h"

#include <numeric>

#include "interpose/format/settings.h"
#include "report/analyze/verdicts/floors.h"

namespace leakline {
namespace {

bool is_warm_up(const Job& job, int process, const Cell& cell) {
  const bool has_jvm =
      (job.ledger_of(process)->runtimes >> static_cast<int>(Language::jvm) & 1) != 0;
  if (has_jvm && (cell.kind == Kind::heap || cell.kind == Kind::mmap) &&
      job.facts.is_jvm_internal(cell.stack))
    return true;
  if (has_jvm && cell.kind == Kind::thread && job.facts.is_jvm_internal(cell.stack) &&
      !job.facts.blame(cell.stack))
    return true;
  return job.facts.is_loading_code(cell.stack) &&
         job.states[process].end * format::kTickSeconds < format::kWarmUpSeconds;
}

bool has_own_code(const Job& job, const Ledger& ledger) {
  return std::ranges::any_of(
      ledger.cells, [&](const Cell& cell) { return job.facts.blame(cell.stack).has_value(); });
}

// A runtime loses blocks once, at start-up and teardown, and so do the shells and system tools
// that a job runs. A run too short to show more is judged on the user's own lines.
bool kept_losing(const Job& job, int process, const std::vector<const Cell*>& cells, int64_t lost,
                 Thresholds thresholds) {
  if (lost < thresholds.count) return false;
  Floors floors(job, process, life_to_explain(job, process));
  for (const Cell* cell : cells) floors.add(*cell);
  if (floors.seconds() < kShortestRun) return job.facts.blame(cells.front()->stack).has_value();
  const auto trend =
      find_growth(floors.series(Measure::count), static_cast<double>(thresholds.count) / 2);
  return trend && static_cast<double>(lost) >= trend->rise / 4;
}

std::set<LineKey> lines_of(const Job& job, const Ledger& ledger, const std::vector<Ref>& cells) {
  std::set<LineKey> lines;
  for (const Ref ref : cells) {
    if (const Cell* cell = ledger.cell(ref)) lines.insert(job.facts.line_key(cell->stack));
  }
  return lines;
}

// A file of the library whose cycles held most of what these cells piled up; empty if they were the
// user's. A cycle of plain lists and dicts is taken for the user's, and so is one that was not
// seen.
std::string library_of_cycles(const Job& job, const std::vector<const Cell*>& cells) {
  std::map<std::string, double> piles;
  double of_libraries = 0;
  for (const Cell* cell : cells) {
    for (const std::vector<std::string>& files : cell->cycles) {
      const bool is_users =
          files.empty() || std::ranges::any_of(files, [&](const std::string& file) {
            return job.symbolizer.is_own_python_file(file);
          });
      const double share =
          static_cast<double>(cell->largest_pile) / static_cast<double>(cell->cycles.size());
      of_libraries += is_users ? -share : share;
      if (!is_users) piles[files.front()] += share;
    }
  }
  if (of_libraries <= 0) return "";
  return std::ranges::max_element(piles, {}, [](const auto& entry) { return entry.second; })->first;
}

// Only the cycles that hold a large pile of one stack are looked at. What a library acquires in
// many small piles is taken to wait in the same cycles as the rest of the process's garbage.
std::vector<const Cell*> cells_that_show_cycles(const Job& job, int process,
                                                const std::vector<const Cell*>& cells) {
  const auto shows = [](const Cell& cell) { return !cell.cycles.empty(); };
  const Cell* largest = std::ranges::max(cells, {}, &Cell::largest_pile);
  if (std::ranges::any_of(cells, [&](const Cell* cell) { return shows(*cell); }) ||
      !job.facts.is_in_managed_library(largest->stack))
    return cells;
  std::vector<const Cell*> others;
  for (const Cell& cell : job.ledger_of(process)->cells) {
    if (shows(cell)) others.push_back(&cell);
  }
  return others;
}

}  // namespace

std::vector<Point> curve_of(const Series& series, const Trend& trend, double start) {
  std::vector<Point> curve;
  for (size_t index = 0; index <= trend.last; ++index) {
    curve.push_back({start + series.seconds * static_cast<double>(index) /
                                 static_cast<double>(series.floors.size()),
                     series.floors[index]});
  }
  return curve;
}

std::vector<SiteId> by_weight(const std::map<SiteId, double>& weights) {
  std::vector<SiteId> sites;
  sites.reserve(weights.size());
  for (const auto& [site, weight] : weights) sites.push_back(site);
  std::ranges::stable_sort(sites, std::greater(), [&](SiteId site) { return weights.at(site); });
  return sites;
}

std::vector<Suspects> gather_suspects(const Job& job) {
  // What is suppressed is judged apart, so that the report can say what each rule hid.
  std::map<std::tuple<Kind, LineKey, std::optional<int>, bool, const Rule*,
                      decltype(MergedSite::reason_suppressed_by)>,
           Suspects>
      groups;
  job.for_each_cell([&](int process, const Cell& cell, SiteId id) {
    if ((cell.steps.empty() && cell.lost.empty() && cell.collections == 0) || cell.is_segment())
      return;
    if (!job.is_judged(process) ||
        job.trace.tests.cells.contains(job.ledger_of(process)->identity.id) ||
        is_warm_up(job, process, cell))
      return;
    if (cell.kind != Kind::heap && !row_of(cell.kind).has_device &&
        job.facts.is_cuda_driver(cell.stack))
      return;
    const LineKey line = cell.has(format::kArena) ? kArenas : job.facts.line_key(cell.stack);
    const MergedSite& site = job.sites[id];
    groups
        .try_emplace({cell.kind, line, site.device, site.reserved, site.suppressed_by,
                      site.reason_suppressed_by},
                     Suspects{cell.kind, line, {}})
        .first->second.cells[process]
        .push_back(&cell);
  });
  std::vector<Suspects> suspects;
  suspects.reserve(groups.size());
  for (auto& [key, group] : groups) suspects.push_back(std::move(group));
  return suspects;
}

std::vector<Evidence> find_lost(const Job& job, const Suspects& suspects, Thresholds thresholds) {
  Evidence evidence{.reason = Reason::lost, .kind = Kind::heap, .line = suspects.line};
  std::map<SiteId, double> weights;
  std::map<LineKey, int64_t> bytes_under;
  for (const auto& [process, all] : suspects.cells) {
    std::vector<const Cell*> cells;
    // The CUDA driver keeps pointers in a device's memory, which the search does not read.
    std::ranges::copy_if(all, std::back_inserter(cells), [&](const Cell* cell) {
      return cell->lost.count > 0 && !job.facts.is_cuda_driver(cell->stack);
    });
    if (cells.empty()) continue;
    const Amount lost = std::transform_reduce(cells.begin(), cells.end(), Amount{}, std::plus(),
                                              [](const Cell* cell) { return cell->lost; });
    const Ledger& ledger = *job.ledger_of(process);
    const bool is_users_native = ledger.runtimes == 0 && has_own_code(job, ledger);
    if (!is_users_native && !kept_losing(job, process, cells, lost.count, thresholds)) continue;
    evidence.amount += lost;
    evidence.processes.insert(process);
    for (const Cell* cell : cells) {
      weights[*job.site_at(process, cell->ref)] += static_cast<double>(cell->lost.bytes);
      for (const LostShare& share : cell->lost_shares) {
        for (const LineKey line : lines_of(job, ledger, share.holders))
          bytes_under[line] += share.amount.bytes;
      }
    }
  }
  if (weights.empty()) return {};
  for (const auto& [line, bytes] : bytes_under) {
    if (line != suspects.line && bytes >= evidence.amount.bytes / 5 * 4)
      evidence.hangs_from.insert(line);
  }
  evidence.sites = by_weight(weights);
  return {evidence};
}

std::vector<Evidence> find_cycles(const Job& job, const Suspects& suspects, Thresholds thresholds) {
  constexpr int64_t kAgainAndAgain = 3;
  std::vector<Evidence> found;
  for (const auto& [process, cells] : suspects.cells) {
    Evidence evidence{.reason = Reason::cycle,
                      .kind = suspects.kind,
                      .line = suspects.line,
                      .processes = {process}};
    std::map<SiteId, double> weights;
    for (const Cell* cell : cells) {
      // What is still there at the end waits for one more collection. Arenas hold any object at
      // all.
      const int64_t collections = cell->collections + (cell->steps.size() > 1 ? 1 : 0);
      if (cell->collections < 2 || collections < kAgainAndAgain ||
          (cell->flags & format::kArena) != 0 || cell->released_bytes > cell->collected_bytes / 4) {
        continue;
      }
      evidence.collections = std::max(evidence.collections, cell->collections);
      evidence.amount.bytes += cell->largest_pile;
      weights[*job.site_at(process, cell->ref)] += static_cast<double>(cell->largest_pile);
    }
    if (weights.empty() || evidence.amount.bytes < thresholds.bytes) continue;
    evidence.sites = by_weight(weights);
    evidence.library = library_of_cycles(job, cells_that_show_cycles(job, process, cells));
    if (!evidence.library.empty()) evidence.innocent_as = Cause::library_cycle;
    found.push_back(std::move(evidence));
  }
  return found;
}

std::vector<Evidence> find_left_behind(const Job& job, Thresholds thresholds) {
  std::set<uint64_t> running_jobs;
  for (const Process& process : job.tree.processes) {
    if (process.state == State::running && job.ledger_of(process.id) != nullptr)
      running_jobs.insert(job.ledger_of(process.id)->identity.job);
  }
  std::map<LineKey, std::vector<const HeldSegment*>> by_line;
  std::map<LineKey, std::vector<const HeldSegment*>> orphans;
  for (const HeldSegment& held : job.segments) {
    if (!held.segment.named || held.suppressed_by != nullptr || !held.maker ||
        job.facts.is_cuda_driver(job.sites[held.segment.site].stack))
      continue;
    const Identity& maker = job.ledger_of(held.maker->first)->identity;
    const auto judged = job.trace.tests.cells.find(maker.id);
    if (judged != job.trace.tests.cells.end() && judged->second.contains(held.maker->second))
      continue;
    const LineKey line = job.facts.line_key(job.sites[held.segment.site].blamed_stack());
    if (!running_jobs.contains(maker.job)) by_line[line].push_back(&held);
    if (job.tree.processes[held.maker->first].state != State::running)
      orphans[line].push_back(&held);
  }
  std::vector<Evidence> found;
  for (const auto& [line, segments] : by_line) {
    Evidence evidence{.reason = Reason::left_behind, .kind = Kind::shm, .line = line};
    std::map<SiteId, double> weights;
    for (const HeldSegment* held : segments) {
      evidence.amount += {1, held->segment.bytes};
      evidence.processes.insert(held->maker->first);
      evidence.leftovers.push_back({held->segment.host, held->path, held->device, held->inode,
                                    shares_our_pids(job.ledger_of(held->maker->first)->identity)});
      weights[held->segment.site] += static_cast<double>(held->segment.bytes + 1);
    }
    evidence.sites = by_weight(weights);
    found.push_back(std::move(evidence));
  }
  for (const auto& [line, segments] : orphans) {
    if (auto growth = find_growth_of_orphans(job, line, segments, thresholds))
      found.push_back(std::move(*growth));
  }
  return found;
}

std::vector<Evidence> find_test_leaks(const Job& job) {
  std::vector<Evidence> found;
  for (const Process& process : job.tree.processes) {
    const Ledger* ledger = job.ledger_of(process.id);
    for (const TestLeak& leak : job.trace.tests.leaks) {
      if (!job.is_judged(process.id) || leak.process != ledger->identity.id) continue;
      Evidence evidence{.reason = leak.in_cycle ? Reason::cycle : Reason::growing,
                        .line = format::hash_text(leak.test),
                        .processes = {process.id},
                        .amount = leak.amount,
                        .steps = 1,
                        .test = leak.test,
                        .example = leak.example};
      for (const Ref cell : leak.cells) {
        const auto site = job.site_at(process.id, cell);
        if (site && std::ranges::count(evidence.sites, *site) == 0) evidence.sites.push_back(*site);
      }
      if (evidence.sites.empty()) continue;
      evidence.kind = job.sites[evidence.sites.front()].kind;
      evidence.in_bytes = weighed_in_bytes(evidence.kind);
      found.push_back(std::move(evidence));
    }
  }
  return found;
}

}  // namespace leakline
