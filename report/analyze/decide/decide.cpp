#include "report/analyze/decide/decide.h"

#include <algorithm>
#include <map>

namespace leakline {
namespace {

using enum Outcome;

constexpr std::string_view kRunLonger = "a longer run of that loop would decide it";

Decision in_doubt(bool could_matter, std::string_view ground, std::string_view to_decide) {
  return could_matter ? Decision{undecided, ground, to_decide} : Decision{stopped_growing, ground};
}

// The decision from the growth alone. decide() then allows for the keeper's maximum length.
Decision decide_by_the_run(const Growth& growth) {
  const Phase& phase = growth.phase;
  const bool is_brief = growth.lasted < kShortestLoop;
  const bool is_steady = growth.rise.is_steady;
  const bool stopped_early =
      growth.then > std::max(kSlightShare * growth.lasted, growth.longest_wait());
  // Saving a result takes about as long after a short loop as after a long one.
  const bool one_action_followed =
      !growth.is_running && growth.then <= std::min(kShortestPhase, growth.lasted);
  const bool went_on_to_the_end = !stopped_early || one_action_followed;
  const bool was_released =
      growth.after_release &&
      (growth.is_running || growth.was_joined ||
       *growth.after_release > std::max(kShortestPhase, kSlightShare * growth.lasted));

  if (!growth.is_enough) return {level};
  if (growth.fills_its_blocks) return {filling, "it fills memory that was acquired before"};
  if (growth.level_in_loop > growth.longest_wait() && !one_action_followed)
    return was_released ? Decision{released, "the program released it, and its loop went on"}
                        : Decision{stopped_growing, "it levelled off while its loop went on"};
  if (growth.is_a_model)
    return {was_released ? released : stopped_growing, "it grew within one call that fits a model"};
  if (is_steady && !is_brief && phase.work >= Work::fits)
    return {growing,
            phase.work == Work::serves ? "that loop served requests" : "that loop trained"};
  if (was_released) return {released, "the program released it"};
  if (phase.later_work > phase.work ||
      kSlightShare * growth.then > std::max(growth.loop_lasted, growth.longest_wait()))
    return {stopped_growing, "it grew before the work began, and stayed level through it"};
  if (stopped_early && phase.ran_on_unseen &&
      growth.after_release.value_or(0) < kSlightShare * growth.then && growth.then >= kShortestLoop)
    return {stopped_growing, "it levelled off, and the program ran on with no new phase"};
  if (!is_steady)
    return in_doubt(growth.size >= kLarge, "it grew unevenly, or ever more slowly", kRunLonger);
  if (!went_on_to_the_end)
    return in_doubt(growth.size >= (is_brief ? kLarge : kNotable),
                    "its loop ended, and nothing shows whether that loaded data or did the work",
                    "if that loop is the job's work, this is a leak");
  if (growth.generations >= kGenerations && growth.size >= kNotable)
    return {growing, "it did so in each generation of workers, up to each one's end"};
  if (is_brief)
    return in_doubt(growth.size >= kLarge, "its loop ran only for a moment", kRunLonger);
  return {growing, growth.is_running ? "it is still growing" : "it went on to the end of the run"};
}

std::pair<Outcome, double> badness(const Growth& growth) {
  const Outcome outcome = decide(growth).outcome;
  // Of a line's rises that are findings, the longest stands for the line, and otherwise the
  // largest.
  return {outcome, outcome == growing ? growth.lasted : growth.size};
}

}  // namespace

Decision decide(const Growth& growth, Bound bound) {
  const Decision decision = decide_by_the_run(growth);
  if (decision.outcome < undecided || bound == Bound::unknown) return decision;
  return bound == Bound::fits
             ? Decision{filling, "its keeper has a maximum length, and that much fits"}
             : Decision{growing, "its keeper has a maximum length, but a limit comes first"};
}

std::vector<Growth> worst_of_each_line(const Recording& recording, Thresholds thresholds) {
  std::map<std::pair<size_t, size_t>, Growth> worst;
  for (const Growth& growth : measure_growth(recording, thresholds)) {
    Growth& known = worst.try_emplace({growth.life, growth.line}, growth).first->second;
    const bool is_worse = growth.measure == known.measure
                              ? badness(growth) > badness(known)
                              : decide(growth).outcome > decide(known).outcome;
    if (is_worse) known = growth;
  }
  std::map<std::pair<size_t, size_t>, Growth> chosen = worst;
  for (const auto& [place, growth] : worst) {
    const auto whole = recording[growth.life].lines[growth.line].whole;
    const auto its = whole ? worst.find({growth.life, *whole}) : worst.end();
    const Outcome outcome = decide(growth).outcome;
    const Outcome of_whole = its == worst.end() ? level : decide(its->second).outcome;
    if (outcome == level || (whole && (outcome <= of_whole || outcome < filling))) {
      chosen.erase(place);
    } else if (whole) {
      chosen.erase({growth.life, *whole});
    }
  }
  std::vector<Growth> all;
  all.reserve(chosen.size());
  for (const auto& [place, growth] : chosen) all.push_back(growth);
  return all;
}

std::optional<Growth> lasting_growth(const Life& life, const Series& bytes, Thresholds thresholds) {
  for (const Growth& growth : measure_bytes(life, bytes, thresholds)) {
    if (decide(growth).outcome == growing) return growth;
  }
  return std::nullopt;
}

}  // namespace leakline
