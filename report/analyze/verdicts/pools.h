// The anonymous mappings out of which a library or a runtime serves its own blocks. Their size says
// little, so they are judged by their resident pages.
#pragma once

#include "report/analyze/verdicts/evidence.h"
#include "report/analyze/verdicts/floors.h"

namespace leakline {

// Memory that comes and goes by less than this is worth no word.
inline constexpr double kNotableBytes = 8 << 20;

struct MappedPool {
  Mapper mapper;
  std::vector<const Cell*> cells;

  [[nodiscard]] Series resident(const Job& job, int process) const;
  // By their most resident pages.
  [[nodiscard]] std::map<SiteId, double> sites(const Job& job, int process) const;
};

// One for each binary. The user's own mappings, and the segments of a hooked pool, are in none.
std::vector<MappedPool> pools_of(const Job& job, int process);

// Adds the pools in which pages keep becoming resident, in place of the evidence against their
// single mappings.
void judge_pools(const Job& job, Thresholds thresholds, std::vector<Evidence>& all);

}  // namespace leakline
