#include "report/analyze/findings/facts.h"

#include <numeric>

#include "interpose/format/settings.h"
#include "report/analyze/findings/growing.h"

namespace leakline {
namespace {

bool has_own_code(const Job& job, const Ledger& ledger) {
  return std::ranges::any_of(
      ledger.cells, [&](const Cell& cell) { return job.facts.blame(cell.stack).has_value(); });
}

// A runtime loses blocks once, at start-up and teardown, and so do the shells and system tools
// that a job runs. A run too short to show more is judged on the user's own lines.
bool kept_losing(const Job& job, int process, const std::vector<const Cell*>& cells, int64_t lost,
                 Thresholds thresholds) {
  if (lost < thresholds.count) return false;
  const Tick end = job.states[process].end;
  if (end * format::kTickSeconds < kShortestPhase)
    return job.facts.blame(cells.front()->stack).has_value();
  const std::vector<Tick> edges = window_edges(end);
  const Levels seconds = starts_of(edges);
  return std::ranges::any_of(find_rises(seconds, seconds, floors_of(edges, cells).count(),
                                        static_cast<double>(thresholds.count) / 2),
                             [&](const Rise& rise) {
                               return rise.is_steady &&
                                      seconds[rise.last] - seconds[rise.first] >= kShortestLoop &&
                                      static_cast<double>(lost) >= rise.amount / 4;
                             });
}

std::set<LineKey> lines_of(const Job& job, const Ledger& ledger, const std::vector<Ref>& cells) {
  std::set<LineKey> lines;
  for (const Ref ref : cells) {
    if (const Cell* cell = ledger.cell(ref)) lines.insert(job.facts.line_key(cell->stack));
  }
  return lines;
}

// The files of each cycle's members. A class is a cycle by itself, even if it has no code. So the
// file that defines it takes part in the cycles of all that the defining line acquires.
std::vector<std::vector<std::string>> cycles_of(const Job& job, const Cell& cell,
                                                const std::vector<const Cell*>& classes) {
  std::vector<std::vector<std::string>> cycles = cell.cycles;
  const auto line = job.facts.managed_line(cell.stack);
  const auto is_of_line = [&](const Cell* other) {
    return job.facts.managed_line(other->stack) == line;
  };
  if (line.first.empty() || std::ranges::none_of(classes, is_of_line)) return cycles;
  if (cycles.empty()) cycles.emplace_back();
  for (std::vector<std::string>& files : cycles) files.emplace_back(line.first);
  return cycles;
}

// A file of the library whose cycles held most of what these cells piled up; empty if they were the
// user's. A cycle of plain lists and dicts is taken for the user's, and so is one that was not
// seen.
std::string library_of_cycles(const Job& job, const std::vector<const Cell*>& cells) {
  std::map<std::string, double> piles;
  double of_libraries = 0;
  std::vector<const Cell*> classes;
  std::ranges::copy_if(cells, std::back_inserter(classes), &Cell::holds_classes);
  for (const Cell* cell : cells) {
    const auto cycles = cycles_of(job, *cell, classes);
    for (const std::vector<std::string>& files : cycles) {
      const bool is_users =
          files.empty() || std::ranges::any_of(files, [&](const std::string& file) {
            return job.symbolizer.is_own_python_file(file);
          });
      const double share =
          static_cast<double>(cell->largest_pile) / static_cast<double>(cycles.size());
      of_libraries += is_users ? -share : share;
      if (!is_users) piles[files.front()] += share;
    }
  }
  if (of_libraries <= 0) return "";
  return std::ranges::max_element(piles, {}, [](const auto& entry) { return entry.second; })->first;
}

// libleakline inspects a cycle only if it holds much garbage from one stack. So what a Python
// library acquires in small amounts on many stacks is assumed to wait in the same cycles as the
// rest of the process's garbage.
std::vector<const Cell*> cells_that_show_cycles(const Job& job, int process,
                                                const std::vector<const Cell*>& cells) {
  const auto shows = [](const Cell& cell) { return !cell.cycles.empty() || cell.holds_classes; };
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

std::vector<Evidence> find_lost(const Job& job, const JudgedLine& judged, Thresholds thresholds) {
  Evidence evidence{.reason = Reason::lost, .kind = Kind::heap, .line = judged.line};
  std::map<SiteId, double> weights;
  std::map<LineKey, int64_t> bytes_under;
  for (const auto& [process, all] : judged.cells) {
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
    if (line != judged.line && bytes >= evidence.amount.bytes / 5 * 4)
      evidence.hangs_from.insert(line);
  }
  evidence.sites = by_weight(weights);
  return {evidence};
}

std::vector<Evidence> find_cycles(const Job& job, const JudgedLine& judged, Thresholds thresholds) {
  std::vector<Evidence> found;
  for (const auto& [process, cells] : judged.cells) {
    Evidence evidence{
        .reason = Reason::cycle, .kind = judged.kind, .line = judged.line, .processes = {process}};
    std::map<SiteId, double> weights;
    for (const Cell* cell : cells) {
      if (!waits_in_cycles(*cell)) continue;
      evidence.collections = std::max(evidence.collections, cell->collections);
      evidence.amount.bytes += cell->largest_pile;
      weights[*job.site_at(process, cell->ref)] += static_cast<double>(cell->largest_pile);
    }
    if (weights.empty() || evidence.amount.bytes < thresholds.bytes) continue;
    evidence.sites = by_weight(weights);
    evidence.library = library_of_cycles(job, cells_that_show_cycles(job, process, cells));
    if (!evidence.library.empty()) evidence.explained_by = Cause::library_cycle;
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
