// One reason to believe that one line leaks one kind. Findings are merged from these.
#pragma once

#include "report/analyze/decide/decide.h"
#include "report/analyze/timeline/timeline.h"

namespace leakline {

struct Evidence {
  Reason reason = Reason::growing;
  Kind kind = Kind::heap;
  LineKey line = 0;
  std::vector<SiteId> sites;             // largest first; never empty
  std::optional<uint32_t> blamed_stack;  // if it is not that of the first site
  std::set<int> processes;
  std::set<LineKey> causes;  // lines whose leak, if they have one, accounts for this one
  Amount amount;             // grown, lost, left behind, or piled up in a cycle
  bool approximate = false;
  // If this is set, the report gives an explanation and no finding.
  std::optional<Cause> explained_by;
  // The pool, if the line only made a library's GPU pool grow.
  const GpuPool* gpu_pool = nullptr;
  std::string library;  // whose pool or cycle it is

  // growing
  std::optional<Growth> growth;  // none for a test's
  Decision decision;
  double count_per_second = 0;
  double bytes_per_second = 0;
  double resident_per_second = 0;  // with the holes that it pins
  Tick from = 0;                   // the stretch of its process's life in which `amount` grew
  Tick to = 0;
  std::optional<double> steps;  // how often the line ran while `amount` grew
  bool in_bytes = true;
  bool makes_segments = false;
  bool is_in_arenas = false;  // its sites are samples of Python's small objects
  std::vector<Point> curve;
  std::map<SiteId, double> shares;  // in proportion to each site's part of `amount`

  // From looks, as in a Finding.
  std::optional<Keeper> keeper;
  std::optional<Hint> hint;
  Amount when_full;
  Bound bound = Bound::unknown;
  std::vector<std::string> cycle;
  bool is_unreferenced = false;
  const Sighting* sighting = nullptr;  // the one that gave the keeper, or showed that there is none
  uint32_t filler_stack = 0;
  std::vector<std::pair<Tick, const Sighting*>>
      reachability;             // each that measured it in its process
  bool may_be_garbage = false;  // so each further rise needs a further look

  std::optional<Suspect> suspect;
  std::optional<Frame> given_at;  // the call that leaks the objects, if another line makes them
  std::vector<Recipient> recipients;

  std::set<LineKey> hangs_from;  // lost: the lines whose lost blocks point to most of these
  int64_t collections = 0;
  std::vector<Leftover> leftovers;
  std::string test;
  std::string example;
};

// The keys of `weights`, heaviest first.
inline std::vector<SiteId> by_weight(const std::map<SiteId, double>& weights) {
  std::vector<SiteId> sites;
  sites.reserve(weights.size());
  for (const auto& [site, weight] : weights) sites.push_back(site);
  std::ranges::stable_sort(sites, std::greater(), [&](SiteId site) { return weights.at(site); });
  return sites;
}

}  // namespace leakline
