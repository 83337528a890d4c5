#include "report/analyze/memory/explanations.h"

#include <cmath>
#include <numeric>

#include "report/analyze/memory/moments.h"
#include "report/analyze/memory/resident.h"
#include "report/analyze/memory/spike.h"
#include "report/analyze/verdicts/attribution.h"
#include "report/analyze/verdicts/envelope.h"
#include "report/analyze/verdicts/pools.h"

namespace leakline {
namespace {

// How far a series rose, step by step, and stayed until the teardown. What a program acquires at
// one stroke, such as a model, is not growth.
double gradual_rise(const Series& series, size_t from, Tick width, Teardown teardown) {
  constexpr size_t kFewestRises = 5;
  const std::vector<double>& floors = series.floors;
  if (series.seconds < kShortestRun || floors.empty()) return 0;
  const auto late = floors.begin() + static_cast<ptrdiff_t>(std::min<size_t>(teardown.from / width,
                                                                             floors.size() - 1));
  const std::vector<double> envelope =
      envelope_of({floors.begin(), std::max_element(late, floors.end()) + 1});
  if (from >= envelope.size()) return 0;
  const double rise = envelope.back() - envelope[from];
  size_t rises = 0;
  double largest = 0;
  for (size_t index = from + 1; index < envelope.size(); ++index) {
    rises += envelope[index] - envelope[index - 1] > rise / 200 ? 1 : 0;
    largest = std::max(largest, envelope[index] - envelope[index - 1]);
  }
  return rises >= kFewestRises && largest <= 0.7 * rise && rise > 5 * series.noise ? rise : 0;
}

class Explainer {
 public:
  Explainer(const Job& job, const Leaks& leaks, Thresholds thresholds)
      : job_(job), leaks_(leaks), thresholds_(thresholds) {
    for (const Evidence& evidence : leaks.evidence) {
      for (const int process : evidence.processes)
        accused_.emplace(process, evidence.judged_line.value_or(evidence.line));
    }
  }

  std::vector<Explanation> explain() {
    for (const Evidence& evidence : leaks_.evidence) add_innocent(evidence);
    for (const Suspects& suspects : gather_suspects(job_)) {
      for (const auto& [process, cells] : suspects.cells) add_line(suspects, process, cells);
    }
    for (int process = 0; process < std::ssize(job_.states); ++process) {
      if (!job_.is_judged(process)) continue;
      for (const MappedPool& pool : pools_of(job_, process)) add_pool(process, pool);
      for (const auto& [device, card] : job_.ledger_of(process)->cards)
        add_reserved(process, device, card);
      if (const auto spike = find_spike(job_, process)) add(*spike);
      for (const Explanation& explanation : explain_resident_growth(job_, process)) {
        // A short-lived worker's free memory is mostly what it inherited, and ends with it.
        if (explanation.cause == Cause::allocator_held && comes_and_goes(job_, process)) continue;
        if (!is_part_of_a_leak(explanation)) add(explanation);
      }
    }
    return std::move(found_);
  }

 private:
  void add(Explanation explanation, bool has_line = true) {
    if (explanation.site) {
      const MergedSite& site = job_.sites[*explanation.site];
      const bool is_cycle = explanation.cause == Cause::library_cycle;
      if (site.excuse_for(is_cycle ? Reason::cycle : Reason::growing) != nullptr) return;
      if (has_line) explanation.blame = job_.facts.blame(site.blamed_stack());
    }
    found_.push_back(std::move(explanation));
  }

  [[nodiscard]] double least_bytes(int process) const {
    return std::max({kNotableBytes, static_cast<double>(thresholds_.bytes),
                     job_.memory.peak_of(process).value / 50});
  }

  void add_innocent(const Evidence& evidence) {
    if (!evidence.innocent_as) return;
    const int process = *evidence.processes.begin();
    if (evidence.reason == Reason::growing && evidence.in_bytes &&
        static_cast<double>(evidence.amount.bytes) < least_bytes(process))
      return;
    add({process,
         *evidence.innocent_as,
         evidence.amount.bytes,
         evidence.kind,
         evidence.in_bytes ? 0 : evidence.amount.count,
         static_cast<int>(evidence.sites.front()),
         {},
         evidence.library,
         evidence.innocent_as == Cause::filling ? evidence.keeper : std::nullopt,
         evidence.when_full},
        evidence.blamed_stack != 0U);
  }

  // The site whose floor, or count of pages, got highest.
  [[nodiscard]] int leading_site(int process, const std::vector<const Cell*>& cells,
                                 std::vector<Step> Cell::*steps) const {
    const Cell* leader = std::ranges::max(cells, {}, [&](const Cell* cell) {
      const auto weight = weighed_in_bytes(cell->kind) ? &Step::bytes : &Step::count;
      return (cell->*steps).empty() ? 0 : std::ranges::max(cell->*steps, {}, weight).*weight;
    });
    return static_cast<int>(*job_.site_at(process, leader->ref));
  }

  void add_line(const Suspects& suspects, int process, std::vector<const Cell*> cells) {
    const bool in_bytes = weighed_in_bytes(suspects.kind);
    const double least =
        in_bytes ? least_bytes(process) : 2 * static_cast<double>(thresholds_.count);
    const auto highest = [&](const Cell* cell) {
      const auto weight = in_bytes ? &Step::bytes : &Step::count;
      return cell->steps.empty() ? 0.0 : std::ranges::max(cell->steps, {}, weight).*weight;
    };
    if (accused_.contains({process, suspects.line}) ||
        std::transform_reduce(cells.begin(), cells.end(), 0.0, std::plus(), highest) < least)
      return;
    if (suspects.kind == Kind::mmap) {
      std::erase_if(cells, [&](const Cell* cell) {
        return (cell->flags & (format::kReserved | format::kFileBacked)) != 0 ||
               ((cell->flags & format::kArena) == 0 &&
                job_.facts.mapper_of(cell->stack).owner != Mapper::Owner::user);
      });
    }
    Floors floors(job_, process, life_to_explain(job_, process));
    Floors pages = floors;
    for (const Cell* cell : cells) {
      floors.add(*cell);
      pages.add_pages(*cell);
    }
    const auto rise_of = [&](const Series& series) {
      return gradual_rise(series, 0, floors.width(), teardown_of(job_, process));
    };
    if (const double rise = rise_of(floors.series(in_bytes ? Measure::bytes : Measure::count));
        rise >= least) {
      const auto objects =
          suspects.line == kArenas
              ? lines_of_small_objects(job_, process, 0, teardown_of(job_, process).from)
              : std::vector<std::map<SiteId, double>>();
      return add({process, Cause::stopped_growing, in_bytes ? std::llround(rise) : 0,
                  objects.empty() ? suspects.kind : Kind::heap, in_bytes ? 0 : std::llround(rise),
                  objects.empty() ? leading_site(process, cells, &Cell::steps)
                                  : static_cast<int>(by_weight(objects.front()).front())});
    }
    const Series touched = suspects.kind == Kind::heap ? touched_since_count(floors, pages)
                                                       : pages.series(Measure::bytes);
    if (const double rise = rise_of(touched); in_bytes && rise >= least)
      add({process, Cause::filling, std::llround(rise), suspects.kind, 0,
           leading_site(process, cells, &Cell::pages)});
  }

  // A heap's count is of untouched pages, and falls also when a block is freed.
  static Series touched_since_count(const Floors& blocks, const Floors& untouched) {
    const std::vector<double> sizes = blocks.series(Measure::bytes).floors;
    const std::vector<double> counts = untouched.series(Measure::bytes).floors;
    Series touched{std::vector<double>(sizes.size()), blocks.seconds()};
    for (size_t index = 1; index < sizes.size(); ++index) {
      const double freed = std::max(sizes[index - 1] - sizes[index], 0.0);
      touched.floors[index] = std::min(
          touched.floors[index - 1] + std::max(counts[index - 1] - counts[index] - freed, 0.0),
          sizes[index]);
    }
    return touched;
  }

  // Memory that PyTorch keeps taking from a card, while its tensors do not need more.
  void add_reserved(int process, int device, const Card& card) {
    Floors reserved(job_, process, life_to_explain(job_, process));
    Floors live = reserved;
    for (const Cell& cell : job_.ledger_of(process)->cells) {
      if (cell.pool() != Pool::torch || cell.device() != device) continue;
      reserved.add_uncounted(cell);
      live.add(cell);
    }
    const auto rise_of = [&](const Series& series) {
      return gradual_rise(series, 0, live.width(), teardown_of(job_, process));
    };
    Series unused = reserved.series(Measure::bytes);
    const Series tensors = live.series(Measure::bytes);
    const double growth = rise_of(unused);
    std::ranges::transform(unused.floors, tensors.floors, unused.floors.begin(), std::minus());
    const double rise = std::min(rise_of(unused), growth);
    if (rise >= std::max({kNotableBytes, static_cast<double>(thresholds_.bytes),
                          static_cast<double>(card.reserved) / 4}))
      add({.process = process,
           .cause = Cause::pool_held,
           .bytes = std::llround(rise),
           .kind = Kind::gpu,
           .library = std::string(name_of(Pool::torch)),
           .device = device});
  }

  void add_pool(int process, const MappedPool& pool) {
    if (pool.mapper.owner == Mapper::Owner::driver) return;
    const std::map<SiteId, double> sites = pool.sites(job_, process);
    if (std::ranges::any_of(leaks_.evidence, [&](const Evidence& evidence) {
          return evidence.processes.contains(process) &&
                 (sites.contains(evidence.sites.front()) || evidence.library == pool.mapper.binary);
        }))
      return;
    const Tick width = Floors(job_, process, life_to_explain(job_, process)).width();
    const double rise =
        gradual_rise(pool.resident(job_, process), end_of_start_up(job_, process) / width, width,
                     teardown_of(job_, process));
    if (rise < least_bytes(process)) return;
    const bool is_runtime = pool.mapper.owner == Mapper::Owner::runtime;
    add({process,
         is_runtime ? Cause::runtime_heap : Cause::stopped_growing,
         std::llround(rise),
         Kind::mmap,
         0,
         static_cast<int>(by_weight(sites).front()),
         {},
         pool.mapper.binary},
        false);
  }

  // Blocks that are kept pin the free ones between them, and have headers of their own.
  [[nodiscard]] bool is_part_of_a_leak(const Explanation& explanation) const {
    const bool is_fragmentation =
        explanation.cause == Cause::allocator_held || explanation.cause == Cause::pool_held;
    if (!is_fragmentation && explanation.cause != Cause::unexplained) return false;
    const auto outweighs = [&](int64_t bytes) { return bytes >= explanation.bytes / 2; };
    return std::ranges::any_of(
               leaks_.evidence,
               [&](const Evidence& evidence) {
                 return evidence.processes.contains(explanation.process) &&
                        evidence.kind != Kind::gpu &&
                        ((is_fragmentation && evidence.kind == Kind::heap &&
                          evidence.reason != Reason::lost && !evidence.innocent_as) ||
                         outweighs(evidence.amount.bytes));
               }) ||
           std::ranges::any_of(found_, [&](const Explanation& other) {
             return other.process == explanation.process && other.site && other.kind != Kind::gpu &&
                    outweighs(other.bytes);
           });
  }

  const Job& job_;
  const Leaks& leaks_;
  Thresholds thresholds_;
  std::set<std::pair<int, LineKey>> accused_;
  std::vector<Explanation> found_;
};

// The last resort, as for workers that pile up, or many lines that each grow too little.
std::optional<Explanation> explain_the_rest(const Job& job, const Memory& memory,
                                            int64_t explained) {
  constexpr size_t kIntervals = 64;
  const int64_t rise = memory.end - memory.start - memory.by_tracer;
  const double least = std::max(4 * kNotableBytes, static_cast<double>(memory.start) / 5);
  if (static_cast<double>(rise) < least || explained >= rise / 2 || job.selection.since)
    return std::nullopt;
  const auto [start, end] = working_time_of(job);
  Series series{{}, end - start};
  for (size_t index = 1; index <= kIntervals; ++index) {
    const double seconds = std::lerp(start, end, real(index) / kIntervals);
    series.floors.push_back(job.memory.at(seconds, JobMemory::Tools::left_out));
  }
  const auto trend = find_growth(series, least);
  explained += memory.by_tracer;
  if (!trend || explained >= std::llround(trend->rise / 2)) return std::nullopt;
  return Explanation{job.tree.commands.front(), Cause::unexplained,
                     std::llround(trend->rise) - explained};
}

}  // namespace

std::vector<Explanation> explain_growth(const Job& job, const Leaks& leaks, const Report& report,
                                        Thresholds thresholds) {
  std::vector<Explanation> explanations = Explainer(job, leaks, thresholds).explain();
  int64_t explained = 0;
  for (const Explanation& explanation : explanations)
    explained += explanation.kind == Kind::gpu ? 0 : explanation.bytes;
  for (const Evidence& evidence : leaks.evidence)
    explained += evidence.kind == Kind::gpu ? 0 : evidence.amount.bytes;
  for (const auto& [rule, amount] : leaks.suppressed) explained += amount.bytes;
  if (const auto rest = explain_the_rest(job, report.memory, explained))
    explanations.push_back(*rest);
  // Growth that goes on matters more than as much that is over.
  std::map<Cause, int64_t> weights;
  for (const Explanation& each : explanations)
    weights[each.cause] += each.cause == Cause::stopped_growing ? each.bytes / 2 : each.bytes;
  std::ranges::stable_sort(explanations, std::greater(), [&](const Explanation& explanation) {
    const bool was_fatal = explanation.cause == Cause::spike && report.post_mortem &&
                           report.post_mortem->process == explanation.process;
    return std::tuple(was_fatal, weights[explanation.cause], explanation.bytes);
  });
  return explanations;
}

}  // namespace leakline
