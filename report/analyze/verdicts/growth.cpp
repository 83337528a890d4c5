// Which lines keep growing. trend.h judges one series; this decides which series to show it.
#include "report/analyze/verdicts/doubling.h"
#include "report/analyze/verdicts/evidence.h"
#include "report/analyze/verdicts/floors.h"

namespace leakline {
namespace {

using CellsByProcess = std::map<int, std::vector<const Cell*>>;

struct Growth {
  Trend trend;
  Measure measure;
};

// The sum over those processes whose lives have a shape, on the intervals of the first of them.
std::optional<Floors> floors_of(const Job& job, const CellsByProcess& cells, Life life) {
  std::optional<Floors> sum;
  for (const auto& [process, of_process] : cells) {
    Floors floors(job, process, life);
    if (!floors.has_shape()) continue;
    for (const Cell* cell : of_process) floors.add(*cell);
    sum ? sum->pool(floors) : void(sum = floors);
  }
  return sum;
}

// A reservation's bytes are only address space, and heap blocks do not run out by number.
std::optional<Growth> judge_trend(const Floors& floors, const Cell& example,
                                  Thresholds thresholds) {
  const bool reserved = example.kind == Kind::mmap && (example.flags & format::kReserved) != 0;
  const bool bytes_first =
      has_only_bytes(example.kind) ||
      (example.kind == Kind::mmap && (example.flags & format::kFileBacked) == 0);
  for (const Measure measure : bytes_first ? std::array{Measure::bytes, Measure::count}
                                           : std::array{Measure::count, Measure::bytes}) {
    if (measure == Measure::count ? has_only_bytes(example.kind) : reserved) continue;
    const auto threshold =
        static_cast<double>(measure == Measure::count ? thresholds.count : thresholds.bytes);
    if (const auto trend = find_growth(floors.series(measure), threshold))
      return Growth{*trend, measure};
  }
  return std::nullopt;
}

// From the last pulse before that time to the highest one after it.
double resident_rise(const Job& job, int process, double seconds) {
  constexpr Tick kLongestCopy = 30;
  Tick before_tick = 0;
  double before = 0;
  double highest = 0;
  for (const Pulse& pulse : job.ledger_of(process)->pulses) {
    if (pulse.tick * format::kTickSeconds <= seconds) {
      // A pulse just after another may come from within the copy, when both buffers are resident.
      const bool follows_closely = before_tick != 0 && pulse.tick - before_tick < kLongestCopy;
      before = follows_closely ? std::min<double>(before, pulse.anonymous) : pulse.anonymous;
      if (!follows_closely) before_tick = pulse.tick;
    } else if (pulse.tick <= job.states[process].end) {
      highest = std::max<double>(highest, pulse.anonymous);
    }
  }
  return highest - before;
}

std::optional<Growth> judge(const Job& job, const CellsByProcess& cells, const Floors& floors,
                            Thresholds thresholds) {
  const auto& [process, of_process] = *cells.begin();
  const auto buffer = cells.size() == 1 && of_process.front()->kind == Kind::heap
                          ? find_doubling(floors.series(Measure::bytes))
                          : std::nullopt;
  if (!buffer) return judge_trend(floors, *of_process.front(), thresholds);
  if (buffer->trend.rise < static_cast<double>(thresholds.bytes) ||
      !buffer->keeps_filling(resident_rise(job, process, buffer->last_step)))
    return std::nullopt;
  return Growth{buffer->trend, Measure::bytes};
}

// No floor of theirs ever got as high as a threshold, which is true of nearly every line.
bool is_too_small(const CellsByProcess& cells, Thresholds thresholds) {
  double count = 0;
  double bytes = 0;
  for (const auto& [process, of_process] : cells) {
    for (const Cell* cell : of_process) {
      if (cell->steps.empty()) continue;
      count +=
          has_only_bytes(cell->kind) ? 0 : std::ranges::max(cell->steps, {}, &Step::count).count;
      bytes += std::ranges::max(cell->steps, {}, &Step::bytes).bytes;
    }
  }
  return count < static_cast<double>(thresholds.count) &&
         bytes < static_cast<double>(thresholds.bytes);
}

std::map<SiteId, CellsByProcess> split_by_site(const Job& job, const CellsByProcess& cells) {
  std::map<SiteId, CellsByProcess> sites;
  for (const auto& [process, of_process] : cells) {
    for (const Cell* cell : of_process)
      sites[*job.site_at(process, cell->ref)][process].push_back(cell);
  }
  return sites;
}

// The sites that the line's growth comes from. Those that grow by themselves will do if they
// account for most of it, which keeps a healthy stack that shares the line out of the finding.
std::map<SiteId, double> rising_sites(const Job& job, const CellsByProcess& cells,
                                      const Growth& growth, Life life) {
  std::map<SiteId, double> rising;
  std::map<SiteId, double> growing;
  double grown = 0;
  for (auto& [site, of_site] : split_by_site(job, cells)) {
    // With every process of the line, so that the intervals are the same.
    for (const auto& [process, all] : cells) of_site.try_emplace(process);
    const Series series = floors_of(job, of_site, life)->series(growth.measure);
    const double rise = rise_over(series, growth.trend);
    if (rise <= 0) continue;
    rising[site] = rise;
    if (find_growth(series, growth.trend.rise / 100)) grown += growing[site] = rise;
  }
  if (grown >= 0.7 * growth.trend.rise) return growing;
  const double largest = rising.empty() ? 0 : rising[by_weight(rising).front()];
  std::erase_if(rising, [&](const auto& entry) { return entry.second < largest / 100; });
  return rising;
}

std::vector<Point> curve_of(const Series& series, double start, double seconds) {
  std::vector<Point> curve;
  for (size_t index = 0; index < series.floors.size(); ++index) {
    curve.push_back(
        {start + seconds * static_cast<double>(index) / static_cast<double>(series.floors.size()),
         series.floors[index]});
  }
  return curve;
}

// A segment is listed at the site that made it, which may be in another process.
void point_at_makers(const Job& job, const CellsByProcess& cells, std::map<SiteId, double>& sites) {
  std::map<SiteId, double> makers;
  for (const HeldSegment& held : job.segments) {
    for (const auto& [process, ref] : held.cells) {
      if (cells.contains(process) && sites.contains(*job.site_at(process, ref)))
        ++makers[held.segment.site];
    }
  }
  if (!makers.empty()) sites = makers;
}

std::optional<Evidence> examine(const Job& job, const Suspects& suspects,
                                const CellsByProcess& cells, Life life, Thresholds thresholds) {
  const auto floors = is_too_small(cells, thresholds) ? std::nullopt : floors_of(job, cells, life);
  const auto growth = floors ? judge(job, cells, *floors, thresholds) : std::nullopt;
  if (!growth) return std::nullopt;
  std::map<SiteId, double> sites = rising_sites(job, cells, *growth, life);
  if (sites.empty()) return std::nullopt;

  Evidence evidence{
      .kind = suspects.kind, .line = suspects.line, .in_bytes = growth->measure == Measure::bytes};
  const double seconds = growth->trend.rise / growth->trend.per_second;
  const double count = rise_over(floors->series(Measure::count), growth->trend);
  const double bytes = rise_over(floors->series(Measure::bytes), growth->trend);
  evidence.amount = {static_cast<int64_t>(count), static_cast<int64_t>(bytes)};
  evidence.count_per_second = count / seconds;
  evidence.bytes_per_second = bytes / seconds;
  evidence.curve =
      curve_of(floors->series(growth->measure), job.tree.processes[cells.begin()->first].started,
               Floors(job, cells.begin()->first, life).seconds());
  evidence.curve.resize(growth->trend.last + 1);  // the teardown is no part of it
  evidence.takes_memory = false;
  for (const auto& [process, of_process] : cells) {
    for (const Cell* cell : of_process) {
      if (!sites.contains(*job.site_at(process, cell->ref))) continue;
      evidence.processes.insert(process);
      evidence.approximate = evidence.approximate || (cell->flags & format::kArena) != 0;
      evidence.makes_segments = evidence.makes_segments || (cell->flags & format::kCreates) != 0;
      evidence.takes_memory =
          evidence.takes_memory || (cell->flags & (format::kReserved | format::kFileBacked)) == 0;
      if (const Cell* cause = job.ledger_of(process)->cell(cell->cause))
        evidence.causes.insert(job.facts.line_key(cause->stack));
    }
  }
  evidence.blamed_stack = job.sites[by_weight(sites).front()].stack;
  if (suspects.kind == Kind::shm) point_at_makers(job, cells, sites);
  evidence.sites = by_weight(sites);
  evidence.shares = std::move(sites);
  return evidence;
}

}  // namespace

std::vector<Evidence> find_growing(const Job& job, const Suspects& suspects,
                                   Thresholds thresholds) {
  std::vector<Evidence> found;
  if (is_too_small(suspects.cells, thresholds)) return found;
  const auto try_cells = [&](const CellsByProcess& cells) {
    auto evidence = examine(job, suspects, cells, Life::until_teardown, thresholds);
    if (!evidence && outlived_teardown(job, cells.begin()->first))
      evidence = examine(job, suspects, cells, Life::whole, thresholds);
    if (evidence) found.push_back(std::move(*evidence));
    return evidence.has_value();
  };
  for (const auto& entry : suspects.cells) {
    if (try_cells({entry})) continue;
    // A large healthy stack can drown a small leak on the same line.
    const auto sites = split_by_site(job, {entry});
    for (const auto& [site, cells] : sites) {
      if (sites.size() > 1) try_cells(cells);
    }
  }
  // Workers that each leak too little, or too briefly, add up. A start-up that fills a short life
  // would too, so this is only for the user's own lines.
  if (found.empty() && suspects.cells.size() > 1 &&
      job.facts.blame(suspects.cells.begin()->second.front()->stack)) {
    try_cells(suspects.cells);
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
  evidence.curve = curve_of(series, 0, series.seconds);
  return evidence;
}

}  // namespace leakline
