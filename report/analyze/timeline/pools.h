// The anonymous mappings out of which a library or a runtime serves its own blocks. Their size says
// little, so they are judged by their resident pages.
#pragma once

#include "report/analyze/timeline/floors.h"

namespace leakline {

struct LibraryMappings {
  Mapper mapper;
  std::vector<const Cell*> cells;

  [[nodiscard]] Series resident(const std::vector<Tick>& edges) const;
  // By their most resident pages.
  [[nodiscard]] std::map<SiteId, double> sites(const Job& job, int process) const;
};

// One for each binary. The user's own mappings, and the segments of a hooked pool, are in none.
std::vector<LibraryMappings> pools_of(const Job& job, int process);

}  // namespace leakline
