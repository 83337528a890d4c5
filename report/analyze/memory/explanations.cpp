#include "report/analyze/memory/explanations.h"

#include <cmath>

#include "report/analyze/job/process_state.h"
#include "report/analyze/memory/spike.h"
#include "report/analyze/timeline/holdings.h"
#include "report/analyze/timeline/moments.h"

namespace leakline {
namespace {

constexpr std::string_view kToDecideTheRest =
    "a run under --mode exact --python-objects may find its line";
constexpr std::string_view kToDecideUntestedObjects =
    "the JVM has too many frames to be paused for a walk; a longer run, or a smaller -Xmn, would "
    "let a collection decide it";
constexpr std::string_view kToDecideARuntimesHeap =
    "its objects were not sampled, for the reason in the warning, so it may be a leak";

bool is_in_host_memory(Kind kind) { return kind != Kind::gpu && kind != Kind::file; }

// How far a series rose, step by step, and stayed until the teardown.
int64_t kept_rise(const Life& life, const Series& series, Thresholds thresholds) {
  double kept = 0;
  for (const Growth& growth : measure_bytes(life, series, thresholds)) {
    if (growth.size >= kNotable &&
        growth.after_release.value_or(0) <= std::max(kShortestPhase, kSlightShare * growth.lasted))
      kept += growth.rise.amount;
  }
  return std::llround(kept);
}

// The gain that stayed through the last third of the process's life. The allocator's free memory
// may come all at once, so this does not ask for a steady rise.
int64_t held_for_long(const Life& life, const Series& series, Thresholds thresholds) {
  const auto from =
      std::ranges::lower_bound(life.starts, life.teardown * 2 / 3) - life.starts.begin();
  // A pool may return its pages before the teardown is noticed, and on a busy machine that can be
  // several windows before.
  const auto to =
      std::ranges::lower_bound(life.starts, 0.95 * life.teardown) - life.starts.begin() - 2;
  if (from >= to || series.floors.empty()) return 0;
  const double gained =
      *std::min_element(series.floors.begin() + from, series.floors.begin() + to) -
      series.floors.front();
  const auto growth = lasting_growth(life, series, thresholds);
  return std::llround(std::max(growth ? growth->rise.amount : 0,
                               gained >= kLarge * Thresholds{}.bytes ? gained : 0));
}

// 0 unless several threads have made most of the process's allocations. The stack of any but the
// main thread starts in libc.
int64_t threads_that_allocate(const Job& job, int process) {
  constexpr int64_t kFewestThreads = 3;
  const Ledger& ledger = *job.ledger_of(process);
  const int64_t threads = ledger.most[index_of(Kind::thread)].count;
  if (threads < kFewestThreads) return 0;
  double balance = 0;
  for (const Cell& cell : ledger.cells) {
    if (cell.kind == Kind::heap && !job.facts.is_loading_code(cell.stack))
      balance += job.facts.starts_in_libc(cell.stack) ? cell.acquired : -cell.acquired;
  }
  return balance > 0 ? threads : 0;
}

bool has_unsampled_objects(const Ledger& ledger) {
  return ledger.has(format::kLostJavaSampler) || ledger.has_unknown_version_of(Language::jvm) ||
         ledger.has_unknown_version_of(Language::julia);
}

// Such a heap grows by more than its leak, since the collector keeps room to spare.
bool has_leak_in_runtimes_heap(const Job& job, const Leaks& leaks, std::optional<int> process) {
  return std::ranges::any_of(leaks.evidence, [&](const Evidence& evidence) {
    return !evidence.explained_by && (!process || evidence.processes.contains(*process)) &&
           is_collected(job.sites[evidence.sites.front()].pool);
  });
}

class Explainer {
 public:
  Explainer(const Job& job, const Leaks& leaks, Thresholds thresholds)
      : job_(job), leaks_(leaks), thresholds_({std::max(thresholds.bytes, Thresholds{}.bytes)}) {}

  std::vector<Explanation> explain() {
    for (const Evidence& evidence : leaks_.evidence) add_line(evidence);
    for (size_t index = 0; index < leaks_.timeline.recording.size(); ++index) {
      const Life& life = leaks_.timeline.recording[index];
      const ProcessTimeline& origin = leaks_.timeline.processes[index];
      add_runtime_heaps(life, origin);
      for (const auto& [device, card] : job_.ledger_of(origin.process)->cards)
        add_reserved(life, origin, device, card);
      if (const auto spike = find_spike(job_, origin.process); spike && !is_a_leak(*spike))
        add(*spike);
      if (!origin.resident.whole.floors.empty()) add_resident(life, origin);
    }
    return std::move(found_);
  }

 private:
  void add(Explanation explanation, bool has_line = true) {
    if (explanation.bytes <= 0 && explanation.count <= 0) return;
    if (explanation.site) {
      const MergedSite& site = job_.sites[*explanation.site];
      const bool is_cycle = explanation.cause == Cause::library_cycle;
      if (site.excuse_for(is_cycle ? Reason::cycle : Reason::growing) != nullptr) return;
      if (has_line) explanation.blame = job_.facts.blame(site.blamed_stack());
    }
    found_.push_back(std::move(explanation));
  }

  // Growth that lasted long enough for a warning is always explained, however small it is.
  void add_line(const Evidence& evidence) {
    if (!evidence.explained_by) return;
    const auto is_leak_of_line = [&](const Evidence& other) {
      return !other.explained_by && other.line == evidence.line;
    };
    if (evidence.explained_by == Cause::released &&
        std::ranges::any_of(leaks_.evidence, is_leak_of_line))
      return;
    if (const auto& growth = evidence.growth;
        growth && growth->lasted + growth->longest_wait() < kWarnAfter) {
      if (evidence.explained_by == Cause::released ||
          growth->size < (evidence.in_bytes ? kNotable : 2))
        return;
    }
    add({.process = *evidence.processes.begin(),
         .cause = *evidence.explained_by,
         .bytes = evidence.amount.bytes,
         .kind = evidence.kind,
         .count = evidence.in_bytes ? 0 : evidence.amount.count,
         .site = static_cast<int>(evidence.sites.front()),
         .library = evidence.library,
         .keeper = evidence.growth ? evidence.keeper : std::nullopt,
         .when_full = evidence.when_full,
         .ground = std::string(evidence.decision.ground),
         .to_decide = std::string(
             evidence.explained_by == Cause::undecided ? evidence.decision.to_decide : "")},
        evidence.blamed_stack != 0U);
  }

  // Memory that PyTorch keeps taking from a card, while its tensors do not need more.
  void add_reserved(const Life& life, const ProcessTimeline& origin, int device, const Card& card) {
    Floors reserved(origin.edges);
    Floors live(origin.edges);
    for (const Cell& cell : job_.ledger_of(origin.process)->cells) {
      if (cell.pool() != Pool::torch || cell.device() != device) continue;
      reserved.add(cell.uncounted);
      live.add(cell);
    }
    Series unused = reserved.bytes();
    const int64_t growth = kept_rise(life, unused, thresholds_);
    std::ranges::transform(unused.floors, live.bytes().floors, unused.floors.begin(), std::minus());
    const int64_t rise = std::min(kept_rise(life, unused, thresholds_), growth);
    if (static_cast<double>(rise) >= kSlightShare * static_cast<double>(card.reserved))
      add({.process = origin.process,
           .cause = Cause::pool_held,
           .bytes = rise,
           .kind = Kind::gpu,
           .library = std::string(name_of(Pool::torch)),
           .device = device});
  }

  void add_runtime_heaps(const Life& life, const ProcessTimeline& origin) {
    if (has_leak_in_runtimes_heap(job_, leaks_, origin.process)) return;
    const Ledger& ledger = *job_.ledger_of(origin.process);
    const auto is_large = [&](int64_t bytes) {
      return static_cast<double>(bytes) >= kLarge * static_cast<double>(thresholds_.bytes);
    };
    if (is_large(ledger.untested_in_runtimes_heap))
      return add({.process = origin.process,
                  .cause = Cause::runtime_heap,
                  .bytes = ledger.untested_in_runtimes_heap,
                  .to_decide = std::string(kToDecideUntestedObjects)});
    for (const LibraryMappings& pool : pools_of(job_, origin.process)) {
      if (pool.mapper.owner != Mapper::Owner::runtime) continue;
      const int64_t rise = kept_rise(life, pool.resident(origin.edges), thresholds_);
      const bool is_in_doubt = is_large(rise) && has_unsampled_objects(ledger);
      add({.process = origin.process,
           .cause = Cause::runtime_heap,
           .bytes = rise,
           .kind = Kind::mmap,
           .site = static_cast<int>(by_weight(pool.sites(job_, origin.process)).front()),
           .library = pool.mapper.binary,
           .to_decide = std::string(is_in_doubt ? kToDecideARuntimesHeap : "")},
          false);
    }
  }

  void add_resident(const Life& life, const ProcessTimeline& origin) {
    const int process = origin.process;
    const ResidentParts& parts = origin.resident;
    // Copied pages are measured too seldom to show a rise. The last value is enough, since a page
    // that has been copied stays so.
    const float copied =
        pulse_at(*job_.ledger_of(process), job_.states[process].end + 1)->copied_on_write;
    if (copied >= kLarge / 2 * Thresholds{}.bytes)
      add({process, Cause::copy_on_write, std::llround(copied)});
    const auto add_unless_part_of_a_leak = [&](const Explanation& explanation) {
      if (!is_part_of_a_leak(explanation)) add(explanation);
    };
    // A short-lived worker's free memory is mostly what it inherited, and ends with it.
    if (!life.is_worker || life.end >= kWarnAfter || life.end > job_.seconds / 2)
      add_unless_part_of_a_leak(
          {.process = process,
           .cause = Cause::allocator_held,
           .bytes = held_for_long(life, parts.unused_by_allocator, thresholds_),
           .threads = threads_that_allocate(job_, process)});
    for (const auto& [pool, unused] : parts.unused_by_pools)
      add_unless_part_of_a_leak({.process = process,
                                 .cause = Cause::pool_held,
                                 .bytes = held_for_long(life, unused, thresholds_),
                                 .library = std::string(name_of(pool))});
    if (const auto growth = lasting_growth(life, parts.file_pages, thresholds_))
      add({process, Cause::file_pages, std::llround(growth->rise.amount)});
    // Unexplained memory counts only if it is large beside the heap's rise, since block headers and
    // sampling error grow with the heap. The kernel's count must have risen too, since a stale
    // count of the allocator's free memory can fake such a rise.
    const auto growth = lasting_growth(life, parts.unexplained, thresholds_);
    if (growth && growth->rise.amount <= uncounted_in_runtimes_heap(origin, growth->rise.last))
      return;
    if (growth && 2 * growth->rise.amount >= rise_over(life.heap, growth->rise) &&
        2 * rise_over(parts.whole.floors, growth->rise) >= growth->rise.amount)
      add_unless_part_of_a_leak(
          {.process = process,
           .cause = Cause::unexplained,
           .bytes = std::llround(growth->rise.amount),
           .to_decide = std::string(growth->size >= kLarge ? kToDecideTheRest : "")});
  }

  // What a runtime has mapped for its heap, and was not resident when its pages were last counted.
  // A JVM has so many mappings that they are counted seldom, so this may be resident by now.
  [[nodiscard]] double uncounted_in_runtimes_heap(const ProcessTimeline& origin,
                                                  size_t window) const {
    int64_t bytes = 0;
    for (const Cell& cell : job_.ledger_of(origin.process)->cells) {
      if (cell.kind == Kind::mmap && !cell.has(format::kReserved) &&
          !cell.has(format::kFileBacked) && !cell.floor.empty() &&
          job_.facts.mapper_of(cell.stack).owner == Mapper::Owner::runtime)
        bytes += floor_at(cell.floor, origin.edges[window]).bytes -
                 floor_at(cell.pages, origin.edges[window]).bytes;
    }
    return static_cast<double>(bytes);
  }

  // What a line leaks late in a long run, and the teardown frees, has the shape of a spike too.
  [[nodiscard]] bool is_a_leak(const Explanation& spike) const {
    return std::ranges::any_of(leaks_.evidence, [&](const Evidence& evidence) {
      return !evidence.explained_by && evidence.amount.bytes >= spike.bytes / 2 &&
             evidence.shares.contains(spike.site.value());
    });
  }

  // Blocks that are kept pin the free ones between them, and have headers of their own.
  [[nodiscard]] bool is_part_of_a_leak(const Explanation& explanation) const {
    const auto outweighs = [&](int64_t bytes) { return bytes >= explanation.bytes / 2; };
    const auto covers = [&](const Evidence& evidence) {
      const bool pins_holes = explanation.cause != Cause::unexplained &&
                              evidence.kind == Kind::heap && evidence.reason != Reason::lost &&
                              !evidence.explained_by;
      return evidence.processes.contains(explanation.process) && is_in_host_memory(evidence.kind) &&
             (pins_holes ||
              (evidence.explained_by != Cause::released && outweighs(evidence.amount.bytes)));
    };
    return std::ranges::any_of(leaks_.evidence, covers) ||
           std::ranges::any_of(found_, [&](const Explanation& other) {
             return other.process == explanation.process && other.site &&
                    is_in_host_memory(other.kind) && other.cause != Cause::released &&
                    outweighs(other.bytes);
           });
  }

  const Job& job_;
  const Leaks& leaks_;
  Thresholds thresholds_;
  std::vector<Explanation> found_;
};

// The last resort, as for workers that pile up, or many lines that each grow too little. The sum
// over processes that share pages is too rough to put the gate in doubt.
std::optional<Explanation> explain_the_rest(const Job& job, const Memory& memory, int64_t explained,
                                            Thresholds thresholds) {
  const int64_t rise = memory.end - memory.start - memory.by_tracer;
  if (job.selection.since ||
      static_cast<double>(rise) < kSlightShare * static_cast<double>(memory.start) ||
      explained >= rise / 2)
    return std::nullopt;
  const auto [start, end] = working_time_of(job);
  const Life life = life_of_job(job, start, end);
  Series series;
  for (const double seconds : life.starts)
    series.floors.push_back(job.memory.at(start + seconds, JobMemory::Tools::left_out));
  const auto growth = lasting_growth(life, series, thresholds);
  explained += memory.by_tracer;
  if (!growth || growth->size < kLarge || explained >= std::llround(growth->rise.amount / 2))
    return std::nullopt;
  return Explanation{.process = job.tree.commands.empty() ? 0 : job.tree.commands.front(),
                     .bytes = std::llround(growth->rise.amount) - explained};
}

}  // namespace

std::vector<Explanation> explain_growth(const Job& job, const Leaks& leaks, const Report& report,
                                        Thresholds thresholds) {
  std::vector<Explanation> explanations = Explainer(job, leaks, thresholds).explain();
  int64_t explained = 0;
  for (const Explanation& explanation : explanations)
    explained += is_in_host_memory(explanation.kind) ? explanation.bytes : 0;
  for (const Evidence& evidence : leaks.evidence)
    explained += is_in_host_memory(evidence.kind) ? evidence.amount.bytes : 0;
  for (const Finding& finding : leaks.findings) explained += finding.pinned_bytes;
  for (const auto& [rule, amount] : leaks.suppressed) explained += amount.bytes;
  // Workers that pile up account for any rise in the sum over processes.
  const bool has_idle_workers = std::ranges::any_of(leaks.findings, [](const Finding& finding) {
    return std::ranges::count(finding.kinds, Kind::child) != 0;
  });
  if (const auto rest = explain_the_rest(job, report.memory, explained, thresholds);
      rest && !has_idle_workers && !has_leak_in_runtimes_heap(job, leaks, std::nullopt))
    explanations.push_back(*rest);
  // Growth that goes on matters more than as much that is over.
  std::map<Cause, int64_t> weights;
  for (const Explanation& each : explanations)
    weights[each.cause] += each.cause == Cause::stopped_growing || each.cause == Cause::released
                               ? each.bytes / 2
                               : each.bytes;
  std::ranges::stable_sort(explanations, std::greater(), [&](const Explanation& explanation) {
    const bool was_fatal = explanation.cause == Cause::spike && report.post_mortem &&
                           report.post_mortem->process == explanation.process;
    return std::tuple(was_fatal, !explanation.to_decide.empty(), weights[explanation.cause],
                      explanation.bytes);
  });
  return explanations;
}

}  // namespace leakline
