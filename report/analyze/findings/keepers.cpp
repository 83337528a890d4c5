#include "report/analyze/findings/keepers.h"

#include <cmath>

#include "report/analyze/findings/bounds.h"

namespace leakline {
namespace {

struct Seen {
  const Sighting* sighting;
  int process;
  Tick tick;
  std::set<SiteId> sites;
};

std::optional<int> process_of(const Job& job, const Look& look) {
  for (const Process& process : job.tree.processes) {
    const Ledger* ledger = job.ledger_of(process.id);
    if (ledger != nullptr && ledger->identity.id == look.process && job.states[process.id].included)
      return process.id;
  }
  return std::nullopt;
}

// A look at one worker serves all that have the same stacks.
std::vector<Seen> all_seen(const Job& job) {
  std::vector<Seen> all;
  for (const Look& look : job.trace.looks) {
    const auto process = process_of(job, look);
    if (!process) continue;
    const auto tick = static_cast<Tick>(
        std::clamp<double>((static_cast<double>(look.unix_ns) -
                            static_cast<double>(job.ledger_of(*process)->identity.start_unix_ns)) /
                               1e9 / format::kTickSeconds,
                           0, INT32_MAX));
    for (const Sighting& sighting : look.sightings) {
      Seen& seen = all.emplace_back(Seen{&sighting, *process, tick, {}});
      for (const Ref cell : sighting.cells) {
        if (const auto site = job.site_at(*process, cell)) seen.sites.insert(*site);
      }
    }
  }
  return all;
}

bool is_about(const Seen& seen, const Evidence& evidence) {
  double covered = 0;
  double whole = 0;
  for (const auto& [site, share] : evidence.shares) {
    whole += share;
    covered += seen.sites.contains(site) ? share : 0;
  }
  return seen.sites.contains(evidence.sites.front()) || covered > whole / 3;
}

// The stack that last made the keeper's container grow; 0 if none was seen.
uint32_t filler_stack_in(const Job& job, const Seen& seen) {
  const Ledger& ledger = *job.ledger_of(seen.process);
  const size_t watch = seen.sighting->watch.value_or(SIZE_MAX);
  const Cell* filler =
      ledger.cell(watch < ledger.fillers.size() ? ledger.fillers[watch] : seen.sighting->filler);
  return filler == nullptr ? 0 : filler->stack;
}

std::optional<Keeper> keeper_in(const Job& job, const Seen& seen) {
  std::optional<Keeper> keeper = seen.sighting->keeper;
  if (const auto line = job.facts.blame(filler_stack_in(job, seen)); line && keeper) {
    keeper->grown_at = job.symbolizer.frames()[*line];
    keeper->is_growth_observed = true;
  }
  // A line that only started an event loop, such as `asyncio.run(main())`, is not the one to
  // change.
  if (keeper && job.facts.is_librarys_task(filler_stack_in(job, seen))) keeper->grown_at.reset();
  if (keeper && keeper->grown_at) job.symbolizer.add_notebook(*keeper->grown_at);
  return keeper;
}

// Merges one look's result into the evidence. A later look replaces an earlier one, unless it is
// less sure. If neither is certain, the shorter path is preferred, since a longer one has had more
// chances to follow a stale pointer.
void take_in(const Job& job, const Seen& seen, Evidence& evidence, bool& is_repeated) {
  const Sighting& sighting = *seen.sighting;
  if (!sighting.cycle.empty() && !evidence.keeper) evidence.cycle = sighting.cycle;
  evidence.is_unreferenced =
      !evidence.keeper && (evidence.is_unreferenced || sighting.is_unreferenced);
  const auto worth = [](const Sighting& each) {
    return std::tuple(!each.type.empty(), each.was_in_variable, each.recipients.size());
  };
  if (!evidence.keeper && (sighting.is_unreferenced || sighting.is_in_hidden_cycle) &&
      (evidence.sighting == nullptr || worth(sighting) >= worth(*evidence.sighting)))
    evidence.sighting = &sighting;
  std::optional<Keeper> keeper = keeper_in(job, seen);
  if (!keeper || evidence.reason != Reason::growing) return;
  const std::optional<Keeper>& before = evidence.keeper;
  const bool agrees = before && before->identity() == keeper->identity();
  // Two looks that agree outweigh one that has only put the holders in another order, or has lost
  // one of them in the job's teardown.
  const auto names = [](const Keeper& one, const Keeper& other) {
    return std::ranges::count(one.others, other.identity(), &Keeper::identity) != 0;
  };
  if (before && !agrees && is_repeated && (names(*before, *keeper) || names(*keeper, *before)))
    return;
  if (before && !agrees && !keeper->certain &&
      (before->certain || (!keeper->length && keeper->path.size() > before->path.size())))
    return;
  if (agrees && !keeper->is_growth_observed && before->grown_at) {
    keeper->grown_at = before->grown_at;
    keeper->is_growth_observed = before->is_growth_observed;
  }
  // A second look makes the keeper certain, unless the container is bounded or has got no longer,
  // which suggests that something else grows.
  if (agrees)
    keeper->certain = keeper->certain || before->certain ||
                      (!keeper->bound && (!keeper->length || keeper->length > before->length));
  evidence.hint = agrees && !sighting.hint ? evidence.hint : sighting.hint;
  if (const uint32_t filler = filler_stack_in(job, seen); filler != 0 || !agrees)
    evidence.filler_stack = filler;
  evidence.sighting = &sighting;
  is_repeated = agrees;
  evidence.is_unreferenced = false;
  evidence.cycle.clear();
  evidence.when_full = {};
  if (keeper->bound && keeper->length > 0) {
    const double factor =
        static_cast<double>(*keeper->bound) / static_cast<double>(*keeper->length);
    const auto scaled = [&](int64_t amount) {
      return std::llround(std::min(static_cast<double>(amount) * factor, 1e18));
    };
    evidence.when_full = {scaled(sighting.held.count), scaled(sighting.held.bytes)};
  }
  evidence.keeper = std::move(keeper);
}

// A sampled line with many stacks keeps showing new stacks that no look has seen, so its evidence
// may lack a keeper. It is given another leak's keeper, as a probable one, if the looks found that
// keeper on this line and no other.
std::optional<Keeper> keeper_shared_with(const Job& job, const std::vector<Seen>& sightings,
                                         const Evidence& evidence,
                                         const std::vector<Evidence>& all) {
  std::set<std::string> identities;
  for (const Seen& seen : sightings) {
    if (seen.sighting->keeper && !seen.sites.empty() &&
        job.facts.line_key(job.sites[*seen.sites.begin()].stack) == evidence.line)
      identities.insert(seen.sighting->keeper->identity());
  }
  const auto other = std::ranges::find_if(all, [&](const Evidence& each) {
    return each.keeper && each.keeper->certain && !each.keeper->bound &&
           identities == std::set{each.keeper->identity()};
  });
  if (other == all.end()) return std::nullopt;
  Keeper keeper = *other->keeper;
  keeper.certain = false;
  return keeper;
}

std::optional<Hint> hint_in_stack(const Job& job, const Evidence& evidence) {
  const uint32_t stack = job.sites[evidence.sites.front()].stack;
  return find_hint([&](const HintRow& row) {
    return row.sign != Sign::none && job.facts.sign_in(stack, {row.sign}) == row.sign;
  });
}

}  // namespace

void add_keepers(const Job& job, std::vector<Evidence>& all) {
  const std::vector<Seen> sightings = all_seen(job);
  for (Evidence& evidence : all) {
    if (!evidence.test.empty() ||
        (evidence.growth && evidence.decision.outcome < Outcome::undecided))
      continue;
    bool is_repeated = false;
    for (const Seen& seen : sightings) {
      if (!is_about(seen, evidence)) continue;
      take_in(job, seen, evidence, is_repeated);
      if (seen.sighting->reachable && evidence.processes.contains(seen.process))
        evidence.reachability.emplace_back(seen.tick, seen.sighting);
    }
    if (!evidence.hint && evidence.reason == Reason::growing)
      evidence.hint = hint_in_stack(job, evidence);
    // A line that has outgrown its holder's bound has some other keeper.
    const auto measure = evidence.in_bytes ? &Amount::bytes : &Amount::count;
    if (evidence.keeper && evidence.keeper->bound &&
        evidence.amount.*measure * 2 / 3 > evidence.when_full.*measure) {
      evidence.keeper.reset();
      evidence.hint.reset();
      evidence.sighting = nullptr;
      evidence.when_full = {};
    }
  }
  for (Evidence& evidence : all) {
    if (!evidence.keeper && evidence.reason == Reason::growing && evidence.kind == Kind::heap &&
        evidence.decision.outcome >= Outcome::undecided && evidence.sighting == nullptr)
      evidence.keeper = keeper_shared_with(job, sightings, evidence, all);
    evidence.bound = bound_of(job, all, evidence);
  }
}

std::vector<std::string> obstacles_to_looks(const Job& job, const std::vector<Finding>& findings) {
  std::set<std::string> lines;
  for (const Look& look : job.trace.looks) {
    const auto process = look.obstacle.empty() ? std::nullopt : process_of(job, look);
    if (process && std::ranges::any_of(findings, [&](const Finding& finding) {
          return finding.kinds.front() != Kind::file && !finding.keeper && !finding.suspect &&
                 finding.lost.empty() && finding.reasons.front() == Reason::growing &&
                 std::ranges::count(finding.processes, *process) != 0;
        }))
      lines.insert("no keeper was found in pid " +
                   std::to_string(job.tree.processes[*process].pid) + ", because " + look.obstacle);
  }
  return {lines.begin(), lines.end()};
}

}  // namespace leakline
