#include "report/analyze/findings/garbage.h"

#include "report/analyze/job/process_state.h"

namespace leakline {
namespace {

// The share of a line that must be reachable. Less will do if its keeper has got longer, since a
// line may make old garbage beside its leak.
constexpr double kLiveShare = 0.8;
constexpr double kLiveShareOfGrowingKeeper = 0.4;

// The runtime's own objects, Julia's large arrays, and the JVM's direct buffers.
bool is_freed_by_collector(const Job& job, const Evidence& evidence) {
  const MergedSite& site = job.sites[evidence.sites.front()];
  return is_collected(site.pool) ||
         (site.kind == Kind::heap && job.facts.is_storage_of_object(site.stack));
}

bool has_got_longer(const Sighting* before, const Sighting& now) {
  return before != nullptr && before->keeper && now.keeper && before->keeper->length &&
         before->keeper->identity() == now.keeper->identity() &&
         now.keeper->length > *before->keeper->length + *before->keeper->length / 20;
}

// A look that runs out of its budget reaches too little of a line. But it still reads the keeper's
// length, and an earlier look has shown how many of the line's bytes each item keeps.
double reachable_share(const Sighting* last_alive, const Sighting& now) {
  const double reached = now.reachable.value_or(0);
  if (now.is_settled || !has_got_longer(last_alive, now)) return reached;
  const auto bytes_per_item = [](const Sighting& each) {
    return static_cast<double>(each.held.bytes) /
           static_cast<double>(std::max<int64_t>(each.keeper->length.value_or(0), 1));
  };
  return std::max(reached, last_alive->reachable.value_or(0) * bytes_per_item(*last_alive) /
                               std::max(bytes_per_item(now), 1.0));
}

// The last time at which a look showed the line to be alive, and to be garbage.
struct Proofs {
  std::optional<Tick> alive;
  std::optional<Tick> garbage;
};

Proofs proofs_of(const Evidence& evidence, bool is_collected_memory) {
  Proofs proofs;
  const Sighting* before = nullptr;
  const Sighting* last_alive = nullptr;
  for (const auto& [tick, sighting] : evidence.reachability) {
    const bool is_growing = has_got_longer(std::exchange(before, sighting), *sighting);
    const double least = is_growing ? kLiveShareOfGrowingKeeper : kLiveShare;
    if (reachable_share(last_alive, *sighting) >= least) {
      if (sighting->reachable >= least) last_alive = sighting;
      // A cache that is full is alive too, and what its line gains after that is garbage.
      if (is_growing || !sighting->is_keeper_level) proofs.alive = tick;
    } else if (tick <= evidence.to &&
               (is_collected_memory ? sighting->is_settled : sighting->awaits_finalizer >= 0.5)) {
      // What a function drops as its loop ends is garbage too, but says nothing of that loop.
      proofs.garbage = tick;
    }
  }
  return proofs;
}

// The share of the rise that was still there just after that time.
double share_left_after(const Job& job, const Evidence& evidence, Tick tick) {
  const int process = *evidence.processes.begin();
  const Ledger& ledger = *job.ledger_of(process);
  double left = 0;
  for (const Cell& cell : ledger.cells) {
    if (evidence.shares.contains(*job.site_at(process, cell.ref)))
      left += static_cast<double>(floor_at(cell.floor, tick + ledger.interval_width(tick)).bytes -
                                  floor_at(cell.floor, evidence.from).bytes);
  }
  return left / static_cast<double>(std::max<int64_t>(evidence.amount.bytes, 1));
}

// A proof covers the rise only up to its own time. A full collection has to cover more of it than a
// look, since it does not show that the line was still growing.
bool is_shown_alive(const Job& job, const Evidence& evidence, const Proofs& proofs) {
  const Tick full = job.ledger_of(*evidence.processes.begin())->last_full_collection;
  return (proofs.alive > proofs.garbage && proofs.alive >= (evidence.from + evidence.to) / 2) ||
         (full > proofs.garbage.value_or(0) && share_left_after(job, evidence, full) >= 0.75);
}

}  // namespace

void allow_for_garbage(const Job& job, Evidence& evidence) {
  if (evidence.decision.outcome < Outcome::undecided) return;
  const bool is_collected_memory = is_freed_by_collector(job, evidence);
  const Proofs proofs = proofs_of(evidence, is_collected_memory);
  evidence.may_be_garbage = is_collected_memory || proofs.garbage;
  if (!evidence.may_be_garbage || is_shown_alive(job, evidence, proofs)) return;
  if (proofs.garbage > proofs.alive) {
    evidence.decision = {Outcome::stopped_growing, "a look found that nothing keeps most of it"};
    evidence.explained_by = Cause::garbage;
    evidence.keeper.reset();
  } else if (evidence.growth->size >= kLarge) {
    evidence.decision = {Outcome::undecided,
                         "neither a look nor a full collection has shown whether it is garbage",
                         "`leakline check` with its looks, or a longer run, would decide it"};
    evidence.explained_by = Cause::undecided;
  } else {
    evidence.decision = {Outcome::stopped_growing, "it may be garbage that is not yet collected"};
    evidence.explained_by = Cause::runtime_heap;
  }
}

}  // namespace leakline
