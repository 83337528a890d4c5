#include "report/analyze/findings/growing.h"

#include <cmath>

#include "report/analyze/measure/steps.h"

namespace leakline {
namespace {

// Sites explain a line's growth if they have this share of it.
constexpr double kMostOfGrowth = 0.7;

// A series as points in the job's time, up to the end of the rise.
std::vector<Point> curve_of(const Life& life, const Levels& floors, const Rise& rise) {
  std::vector<Point> curve;
  for (size_t index = 0; index <= rise.last; ++index)
    curve.push_back({life.started + life.starts[index], floors[index]});
  return curve;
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

// How often the cells had run by each edge. A cell notes that only now and then, so this
// interpolates.
Levels runs_at(const std::vector<Tick>& edges, const std::vector<const Cell*>& cells) {
  Levels runs(edges.size());
  for (const Cell* cell : cells) {
    for (size_t index = 0; index < edges.size() && !cell->progress.empty(); ++index) {
      const auto next = std::ranges::upper_bound(cell->progress, edges[index], {}, &Progress::tick);
      if (next == cell->progress.begin()) continue;
      const Progress before = next[-1];
      runs[index] += next == cell->progress.end()
                         ? cell->acquired
                         : std::lerp(double{before.acquired}, double{next->acquired},
                                     static_cast<double>(edges[index] - before.tick) /
                                         (next->tick - before.tick));
    }
  }
  return runs;
}

class LineExaminer {
 public:
  LineExaminer(const Job& job, const Timeline& timeline, const Growth& growth)
      : job_(job),
        growth_(growth),
        rise_(growth.rise),
        life_(timeline.recording[growth.life]),
        line_(life_.lines[growth.line]),
        origin_(timeline.processes[growth.life]),
        cells_(origin_.lines[growth.line]) {
    for (const Cell* cell : cells_.cells)
      by_site_[*job.site_at(origin_.process, cell->ref)].push_back(cell);
  }

  [[nodiscard]] std::optional<Evidence> examine() const {
    Evidence evidence = measured();
    if (!cells_.library.empty()) {
      evidence.library = cells_.library;
      evidence.blamed_stack = 0;
      evidence.shares = LibraryMappings{{}, cells_.cells}.sites(job_, origin_.process);
    } else if (evidence.shares = rising_sites(); evidence.shares.empty()) {
      return std::nullopt;
    } else {
      add_facts_of_sites(evidence);
    }
    evidence.sites = by_weight(evidence.shares);
    return evidence;
  }

 private:
  [[nodiscard]] const Levels& floors() const {
    return growth_.measure == Measure::count   ? line_.count.floors
           : growth_.measure == Measure::bytes ? line_.bytes.floors
                                               : line_.resident;
  }

  // The other measures rose in proportion to the one that was judged.
  [[nodiscard]] Evidence measured() const {
    const Floors all = floors_of(origin_.edges, cells_.cells);
    const bool is_of_pages = growth_.measure == Measure::resident || !cells_.library.empty();
    const double judged = std::max(rise_over(floors(), rise_), 1.0);
    const double count = is_of_pages ? 0 : rise_over(all.count().floors, rise_) / judged;
    const double bytes = is_of_pages ? 1 : rise_over(all.bytes().floors, rise_) / judged;
    const bool is_memory = line_.kind == Kind::pinned || line_.kind == Kind::shm ||
                           line_.kind == Kind::heap ||
                           (line_.kind == Kind::mmap && !line_.bytes.floors.empty());
    const double resident = !is_memory ? 0
                            : line_.resident.empty()
                                ? bytes
                                : std::min(rise_over(line_.resident, rise_) / judged, bytes);
    return {.kind = line_.kind,
            .line = line_.key,
            .processes = {origin_.process},
            .amount = {std::llround(count * rise_.amount), std::llround(bytes * rise_.amount)},
            .growth = growth_,
            .decision = decide(growth_),
            .count_per_second = count * rise_.per_second,
            .bytes_per_second = bytes * rise_.per_second,
            .resident_per_second = resident * rise_.per_second + growth_.pinned_per_second,
            .from = origin_.edges[rise_.first],
            .to = origin_.edges[rise_.last],
            .in_bytes = growth_.measure != Measure::count,
            .curve = curve_of(life_, floors(), rise_)};
  }

  [[nodiscard]] Series series_of(const Floors& floors) const {
    return growth_.measure == Measure::count ? floors.count() : floors.bytes();
  }

  // The sites that the line's growth comes from. Those that grow by themselves will do if they
  // account for most of it, which keeps a healthy stack that shares the line out of the finding.
  // A stack can change inside the interpreter while the program does the same, as it does while
  // small objects are sampled, so such sites go together.
  [[nodiscard]] std::map<SiteId, double> rising_sites() const {
    constexpr double kLeastShare = 0.01;
    const auto key_of = [&](SiteId site) { return job_.facts.program_key(job_.sites[site].stack); };
    const auto goes_on = [&](const Rise& rise) {
      return rise.is_steady && 2 * rise.last >= rise_.first + rise_.last;
    };
    std::map<SiteId, double> rising;
    std::set<uint64_t> growing_keys;
    double grown = 0;
    for (const auto& [site, cells] : by_site_) {
      const Series series = series_of(floors_of(origin_.edges, cells));
      const double rise =
          growth_.fills_its_blocks ? series.floors[rise_.last] : rise_over(series.floors, rise_);
      if (rise <= 0) continue;
      rising[site] = rise;
      if (std::ranges::none_of(
              find_rises(life_.starts, life_.starts, series, kLeastShare * rise_.amount), goes_on))
        continue;
      grown += rise;
      growing_keys.insert(key_of(site));
    }
    const double largest = rising.empty() ? 0 : rising[by_weight(rising).front()];
    std::erase_if(rising, [&](const auto& entry) {
      return !growing_keys.contains(key_of(entry.first)) &&
             (grown >= kMostOfGrowth * rise_.amount || entry.second < kLeastShare * largest);
    });
    return rising;
  }

  // The floors from which the loop's steps are counted. Units that only set the loop up are left
  // out, as they are from the finding's amount. Otherwise they would be counted as steps that ran
  // on some other stack.
  [[nodiscard]] Levels kept_by_steps(const Evidence& evidence) const {
    if (evidence.in_bytes) return floors();
    std::vector<const Cell*> cells;
    for (const auto& [site, share] : evidence.shares)
      std::ranges::copy(by_site_.at(site), std::back_inserter(cells));
    return floors_of(origin_.edges, cells).count().floors;
  }

  [[nodiscard]] std::optional<double> steps(SiteId largest, const Levels& whole) const {
    const Cell& example = *by_site_.at(largest).front();
    const Floors of_largest = floors_of(origin_.edges, by_site_.at(largest));
    LineRuns runs{.whole = whole,
                  .largest = {of_largest.count(), of_largest.acquired()},
                  .is_on_library_thread = !job_.facts.blame(example.stack)};
    for (const auto& [site, cells] : by_site_) {
      const Floors floors = floors_of(origin_.edges, cells);
      runs.rising.push_back({series_of(floors), floors.acquired()});
    }
    std::map<SiteId, double> acquired;
    std::map<SiteId, std::vector<const Cell*>> counted;
    const bool is_librarys = job_.facts.is_in_managed_library(example.stack);
    for (const Cell& cell : job_.ledger_of(origin_.process)->cells) {
      runs.may_hide_a_loop |=
          is_librarys && cell.has(format::kWeighted) && cell.pool() != Pool::python;
      if (job_.facts.line_key(cell.stack) != job_.facts.line_key(example.stack)) continue;
      const SiteId site = *job_.site_at(origin_.process, cell.ref);
      acquired[site] += cell.acquired;
      if (site != largest && !cell.has(format::kWeighted) && line_.kind != Kind::shm)
        counted[site].push_back(&cell);
    }
    for (const auto& [site, cells] : counted)
      runs.runs_of_others.push_back(runs_at(origin_.edges, cells));
    for (const auto& [site, units] : acquired)
      (site == largest ? runs.acquired_by_largest : runs.acquired_by_others.emplace_back()) = units;
    return count_steps(runs, rise_);
  }

  void add_facts_of_sites(Evidence& evidence) const {
    for (const auto& [site, share] : evidence.shares) {
      for (const Cell* cell : by_site_.at(site)) {
        evidence.approximate |= cell->has(format::kArena);
        evidence.makes_segments |= cell->has(format::kCreates);
        if (const Cell* cause = job_.ledger_of(origin_.process)->cell(cell->cause))
          evidence.causes.insert(job_.facts.line_key(cause->stack));
      }
    }
    // A line may also take a few units to set its loop up, as a DataLoader does its locks.
    if (!evidence.in_bytes) {
      double units = 0;
      for (const auto& [site, share] : evidence.shares) units += share;
      evidence.amount.count = std::min<int64_t>(evidence.amount.count, std::llround(units));
    }
    const SiteId largest = by_weight(evidence.shares).front();
    // Python takes a new arena only once in many steps, so arenas give no amount for each step. Nor
    // do sampled objects, since they do not show how many of them one step makes.
    if (!evidence.approximate && !is_collected(job_.sites[largest].pool) &&
        growth_.measure != Measure::resident && evidence.decision.outcome >= Outcome::undecided) {
      if (const auto runs = steps(largest, kept_by_steps(evidence)))
        evidence.steps =
            *runs * (evidence.in_bytes ? rise_.amount / rise_over(floors(), rise_) : 1);
    }
    evidence.blamed_stack = job_.sites[largest].blamed_stack();
    if (line_.kind == Kind::shm) point_at_makers(job_, origin_.process, evidence.shares);
  }

  const Job& job_;
  const Growth& growth_;
  const Rise& rise_;
  const Life& life_;
  const Line& line_;
  const ProcessTimeline& origin_;
  const LineCells& cells_;
  std::map<SiteId, std::vector<const Cell*>> by_site_;
};

// A library's mappings are judged twice, as one pool and line by line, and only one result may be
// reported. The lines are reported if the library maps each block by itself, since the mappings are
// then the user's blocks.
void keep_one_view_of_pools(const Job& job, Thresholds thresholds, std::vector<Evidence>& all) {
  std::vector<Evidence> pools;
  for (Evidence& each : std::exchange(all, {}))
    (each.library.empty() ? all : pools).push_back(std::move(each));
  for (Evidence& pool : pools) {
    const auto is_of_pool = [&](const Evidence& other) {
      return other.processes == pool.processes && pool.shares.contains(other.sites.front());
    };
    const auto has_line = [&](const Evidence& other) {
      return job.facts.blame(job.sites[other.sites.front()].stack).has_value();
    };
    int64_t on_lines = 0;
    bool is_outdone = false;
    for (const Evidence& other : all) {
      if (!is_of_pool(other)) continue;
      is_outdone |= other.decision.outcome > std::max(pool.decision.outcome, Outcome::undecided);
      if (has_line(other) && other.amount.count >= thresholds.count &&
          other.decision.outcome >= pool.decision.outcome)
        on_lines += other.amount.bytes;
    }
    if (is_outdone) continue;
    const bool lines_will_do =
        static_cast<double>(on_lines) >= kMostOfGrowth * static_cast<double>(pool.amount.bytes);
    std::erase_if(all, [&](const Evidence& other) {
      return is_of_pool(other) && !(lines_will_do && has_line(other));
    });
    if (!lines_will_do) all.push_back(std::move(pool));
  }
}

}  // namespace

std::vector<Evidence> find_growing(const Job& job, const Timeline& timeline,
                                   Thresholds thresholds) {
  std::vector<Evidence> found;
  for (const Growth& growth : worst_of_each_line(timeline.recording, thresholds)) {
    if (auto evidence = LineExaminer(job, timeline, growth).examine())
      found.push_back(std::move(*evidence));
  }
  keep_one_view_of_pools(job, thresholds, found);
  return found;
}

std::optional<Evidence> find_growth_of_orphans(const Job& job, LineKey line,
                                               const std::vector<const HeldSegment*>& segments,
                                               Thresholds thresholds) {
  Evidence evidence{.kind = Kind::shm, .line = line, .in_bytes = false, .makes_segments = true};
  Life life = life_of_job(job, 0, std::ranges::max(job.tree.processes, {}, &Process::ended).ended);
  Levels counts(life.starts.size());
  std::map<SiteId, double> sites;
  for (const HeldSegment* held : segments) {
    // A process that lived this long has a timeline, and its segments are judged there.
    const Process& maker = job.tree.processes[held->maker->first];
    if (maker.ended - maker.started >= kShortestPhase) return std::nullopt;
    evidence.processes.insert(maker.id);
    evidence.amount += {1, held->segment.bytes};
    ++sites[held->segment.site];
    for (size_t index = 0; index < counts.size(); ++index)
      counts[index] += held->made <= life.starts[index] ? 1 : 0;
  }
  life.lines = {{.kind = Kind::shm, .is_counted_first = true, .count = {counts}}};
  const std::vector<Growth> found = worst_of_each_line({life}, thresholds);
  if (found.empty() || decide(found.front()).outcome != Outcome::growing) return std::nullopt;
  evidence.growth = found.front();
  evidence.decision = decide(found.front());
  evidence.sites = by_weight(sites);
  evidence.count_per_second = found.front().rise.per_second;
  evidence.resident_per_second = evidence.bytes_per_second =
      evidence.count_per_second * static_cast<double>(evidence.amount.bytes) /
      static_cast<double>(evidence.amount.count);
  evidence.curve = curve_of(life, counts, found.front().rise);
  return evidence;
}

}  // namespace leakline
