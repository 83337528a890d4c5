// Which lines keep growing. line_growth.h judges one line; this decides which series to show it.
#include <cmath>
#include <csignal>

#include "report/analyze/job/tools.h"
#include "report/analyze/verdicts/evidence.h"
#include "report/analyze/verdicts/floors.h"
#include "report/analyze/verdicts/steps.h"

namespace leakline {
namespace {

// Some of one process's cells.
struct Cells {
  int process;
  std::vector<const Cell*> all;
};

Floors floors_of(const Job& job, const Cells& cells, Life life) {
  Floors floors(job, cells.process, life);
  for (const Cell* cell : cells.all) floors.add(*cell);
  return floors;
}

LineSeries line_series(const Job& job, const Cells& cells, const Floors& floors) {
  const Cell& example = *cells.all.front();
  const auto has_its_stack = [&](const Cell* cell) {
    return job.facts.site_key(cell->stack, cell->kind) ==
           job.facts.site_key(example.stack, example.kind);
  };
  LineSeries line{.kind = example.kind,
                  .flags = example.flags,
                  .is_users = job.facts.blame(example.stack).has_value(),
                  .is_one_stack = std::ranges::all_of(cells.all, has_its_stack),
                  .count = floors.series(Measure::count),
                  .bytes = floors.series(Measure::bytes),
                  .process_bytes = job.memory.peak_of(cells.process).value};
  for (const Pulse& pulse : job.ledger_of(cells.process)->pulses) {
    if (pulse.tick <= job.states[cells.process].end)
      line.anonymous.push_back({pulse.tick * format::kTickSeconds, pulse.anonymous});
  }
  return line;
}

// No floor of theirs ever got as high as a threshold, which is true of nearly every line.
bool is_too_small(const Cells& cells, Thresholds thresholds) {
  double count = 0;
  double bytes = 0;
  for (const Cell* cell : cells.all) {
    if (cell->steps.empty()) continue;
    count += has_only_bytes(cell->kind) ? 0 : std::ranges::max(cell->steps, {}, &Step::count).count;
    bytes += std::ranges::max(cell->steps, {}, &Step::bytes).bytes;
  }
  return count < static_cast<double>(thresholds.count) &&
         bytes < static_cast<double>(thresholds.bytes);
}

std::map<SiteId, Cells> split_by_site(const Job& job, const Cells& cells) {
  std::map<SiteId, Cells> sites;
  for (const Cell* cell : cells.all) {
    sites.try_emplace(*job.site_at(cells.process, cell->ref), Cells{cells.process, {}})
        .first->second.all.push_back(cell);
  }
  return sites;
}

// Sites that differ only in the line that the job was on meanwhile stay together. A pool of threads
// may well move what it holds from one such line to another.
std::map<uint64_t, Cells> split_by_stack(const Job& job, const Cells& cells) {
  std::map<uint64_t, Cells> stacks;
  for (const Cell* cell : cells.all) {
    const uint64_t key =
        cell->has(format::kArena) ? 0 : job.facts.site_key(cell->stack, cell->kind);
    stacks.try_emplace(key, Cells{cells.process, {}}).first->second.all.push_back(cell);
  }
  return stacks;
}

// The sites that the line's growth comes from. Those that grow by themselves will do if they
// account for most of it, which keeps a healthy stack that shares the line out of the finding.
// A stack can change inside the interpreter while the program does the same, as it does while small
// objects are sampled, so such sites go together.
std::map<SiteId, double> rising_sites(const Job& job, const std::map<SiteId, Series>& sites,
                                      const Trend& trend) {
  const auto key_of = [&](SiteId site) { return job.facts.program_key(job.sites[site].stack); };
  std::map<SiteId, double> rising;
  std::map<SiteId, double> growing;
  std::set<uint64_t> growing_keys;
  double grown = 0;
  for (const auto& [site, series] : sites) {
    const double rise = rise_over(series, trend);
    if (rise <= 0) continue;
    rising[site] = rise;
    if (!find_growth(series, trend.rise / 100)) continue;
    grown += growing[site] = rise;
    growing_keys.insert(key_of(site));
  }
  const double largest = rising.empty() ? 0 : rising[by_weight(rising).front()];
  std::erase_if(rising, [&](const auto& entry) { return entry.second < largest / 100; });
  if (grown < 0.7 * trend.rise) return rising;
  for (const auto& [site, rise] : rising) {
    if (growing_keys.contains(key_of(site))) growing[site] = rise;
  }
  return growing;
}

std::optional<double> steps_of(const Job& job, const Cells& cells, Life life, const Growth& growth,
                               const std::map<SiteId, Series>& sites) {
  const auto rise_of = [&](const auto& site) { return rise_over(site.second, growth.trend); };
  const SiteId largest = std::ranges::max_element(sites, {}, rise_of)->first;
  const Cells its_cells = split_by_site(job, cells).at(largest);
  const Cell& example = *its_cells.all.front();
  LineRuns runs{.whole = floors_of(job, cells, life).series(growth.measure),
                .largest = floors_of(job, its_cells, life).series(Measure::count),
                .is_on_library_thread = !job.facts.blame(example.stack)};
  for (const auto& [site, series] : sites) runs.rising.push_back(series);
  std::map<SiteId, double> acquired;
  const bool is_librarys = job.facts.is_in_managed_library(example.stack);
  for (const Cell& cell : job.ledger_of(cells.process)->cells) {
    if (is_librarys && cell.has(format::kWeighted) && cell.pool() != Pool::python)
      runs.may_hide_a_loop = true;
    if (job.facts.line_key(cell.stack) == job.facts.line_key(example.stack))
      acquired[*job.site_at(cells.process, cell.ref)] += cell.acquired;
  }
  for (const auto& [site, units] : acquired)
    (site == largest ? runs.acquired_by_largest : runs.acquired_by_others.emplace_back()) = units;
  return count_steps(runs, growth.trend);
}

// A segment is listed at the site that made it, which may be in another process.
void point_at_makers(const Job& job, int holder, std::map<SiteId, double>& sites) {
  std::map<SiteId, double> makers;
  for (const HeldSegment& held : job.segments) {
    for (const auto& [process, ref] : held.cells) {
      if (process == holder && sites.contains(*job.site_at(process, ref)))
        ++makers[held.segment.site];
    }
  }
  if (!makers.empty()) sites = makers;
}

std::optional<Evidence> examine(const Job& job, const Suspects& suspects, const Cells& cells,
                                Life life, Thresholds thresholds) {
  if (is_too_small(cells, thresholds)) return std::nullopt;
  const Floors floors = floors_of(job, cells, life);
  const auto growth =
      floors.has_shape() ? judge_line(line_series(job, cells, floors), thresholds) : std::nullopt;
  if (!growth) return std::nullopt;
  const Trend& trend = growth->trend;
  std::map<SiteId, Series> series_of_sites;
  for (const auto& [site, of_site] : split_by_site(job, cells))
    series_of_sites[site] = floors_of(job, of_site, life).series(growth->measure);
  std::map<SiteId, double> sites = rising_sites(job, series_of_sites, trend);
  if (sites.empty()) return std::nullopt;

  Evidence evidence{.kind = suspects.kind,
                    .line = suspects.line,
                    .processes = {cells.process},
                    .from = static_cast<Tick>(trend.first * floors.width()),
                    .to = static_cast<Tick>(trend.last * floors.width()),
                    .in_bytes = growth->measure == Measure::bytes};
  const double seconds = trend.rise / trend.per_second;
  const double count = rise_over(floors.series(Measure::count), trend);
  const double bytes = rise_over(floors.series(Measure::bytes), trend);
  evidence.amount = {static_cast<int64_t>(count), static_cast<int64_t>(bytes)};
  evidence.count_per_second = count / seconds;
  evidence.bytes_per_second = bytes / seconds;
  evidence.curve =
      curve_of(floors.series(growth->measure), trend, job.tree.processes[cells.process].started);
  evidence.takes_memory = false;
  for (const Cell* cell : cells.all) {
    if (!sites.contains(*job.site_at(cells.process, cell->ref))) continue;
    evidence.approximate = evidence.approximate || (cell->flags & format::kArena) != 0;
    evidence.makes_segments = evidence.makes_segments || (cell->flags & format::kCreates) != 0;
    evidence.takes_memory =
        evidence.takes_memory || (cell->flags & (format::kReserved | format::kFileBacked)) == 0;
    if (const Cell* cause = job.ledger_of(cells.process)->cell(cell->cause))
      evidence.causes.insert(job.facts.line_key(cause->stack));
  }
  // An arena serves many steps.
  if (!evidence.approximate) evidence.steps = steps_of(job, cells, life, *growth, series_of_sites);
  evidence.blamed_stack = job.sites[by_weight(sites).front()].blamed_stack();
  if (suspects.kind == Kind::shm) point_at_makers(job, cells.process, sites);
  evidence.sites = by_weight(sites);
  evidence.shares = std::move(sites);
  return evidence;
}

}  // namespace

bool comes_and_goes(const Job& job, int process) {
  constexpr double kShortLife = 10;  // seconds
  constexpr int kFewestGenerations = 4;
  const Process& worker = job.tree.processes[process];
  // A pool ends its workers with SIGTERM.
  if (!is_worker(job, worker) || worker.ended - worker.started >= kShortLife ||
      (worker.state == State::killed && worker.signal != SIGTERM))
    return false;
  int generations = 0;
  double free_from = 0;
  for (const Process& sibling : job.tree.processes) {
    if (sibling.parent != worker.parent || sibling.started < free_from ||
        job.ledger_of(sibling.id) == nullptr || sibling.state == State::replaced ||
        !is_worker(job, sibling) ||
        sibling.ended - sibling.started < (worker.ended - worker.started) / 3 ||
        sibling.ended - sibling.started >= 2 * kShortLife)
      continue;
    ++generations;
    free_from = sibling.ended;
  }
  return generations >= kFewestGenerations;
}

std::vector<LineSeries> series_of(const Job& job, const Suspects& suspects, Thresholds thresholds) {
  std::vector<LineSeries> lines;
  const auto add = [&](const Cells& cells) {
    const Floors floors = floors_of(job, cells, Life::until_teardown);
    if (floors.has_shape() && !is_too_small(cells, thresholds))
      lines.push_back(line_series(job, cells, floors));
  };
  for (const auto& [process, all] : suspects.cells) {
    add({process, all});
    const auto sites = split_by_stack(job, {process, all});
    for (const auto& [site, of_site] : sites) {
      if (sites.size() > 1) add(of_site);
    }
  }
  return lines;
}

std::vector<Evidence> find_growing(const Job& job, const Suspects& suspects,
                                   Thresholds thresholds) {
  std::vector<Evidence> found;
  const auto try_cells = [&](const Cells& cells) {
    auto evidence = examine(job, suspects, cells, Life::until_teardown, thresholds);
    if (!evidence && outlived_teardown(job, cells.process))
      evidence = examine(job, suspects, cells, Life::whole, thresholds);
    if (evidence) found.push_back(std::move(*evidence));
    return evidence.has_value();
  };
  for (const auto& [process, all] : suspects.cells) {
    const Cells cells = {process, all};
    if (is_too_small(cells, thresholds) || try_cells(cells)) continue;
    // A large healthy stack can drown a small leak on the same line.
    const auto sites = split_by_stack(job, cells);
    for (const auto& [site, of_site] : sites) {
      if (sites.size() > 1) try_cells(of_site);
    }
  }
  return found;
}

std::optional<Evidence> find_growth_of_orphans(const Job& job, LineKey line,
                                               const std::vector<const HeldSegment*>& segments,
                                               Thresholds thresholds) {
  constexpr size_t kIntervals = 64;
  Evidence evidence{.kind = Kind::shm, .line = line, .in_bytes = false, .makes_segments = true};
  Series series{std::vector<double>(kIntervals),
                std::ranges::max(job.tree.processes, {}, &Process::ended).ended, 0};
  std::map<SiteId, double> sites;
  for (const HeldSegment* held : segments) {
    evidence.processes.insert(held->maker->first);
    evidence.amount += {1, held->segment.bytes};
    ++sites[held->segment.site];
    for (size_t index = 0; index < kIntervals; ++index) {
      if (held->made <= series.seconds * static_cast<double>(index) / kIntervals)
        ++series.floors[index];
    }
  }
  // A maker that lived long enough has a timeline of its own.
  const bool all_brief = std::ranges::all_of(evidence.processes, [&](int process) {
    return Floors(job, process).seconds() < kShortestRun;
  });
  const auto trend =
      all_brief ? find_growth(series, static_cast<double>(thresholds.count)) : std::nullopt;
  if (!trend) return std::nullopt;
  evidence.sites = by_weight(sites);
  evidence.count_per_second = trend->per_second;
  evidence.bytes_per_second = trend->per_second * static_cast<double>(evidence.amount.bytes) /
                              static_cast<double>(evidence.amount.count);
  evidence.curve = curve_of(series, {.last = kIntervals - 1}, 0);
  return evidence;
}

}  // namespace leakline
