#include "report/analyze/timeline/pools.h"

namespace leakline {

Series LibraryMappings::resident(const std::vector<Tick>& edges) const {
  Floors floors(edges);
  for (const Cell* cell : cells) floors.add(cell->pages);
  return floors.bytes();
}

std::map<SiteId, double> LibraryMappings::sites(const Job& job, int process) const {
  std::map<SiteId, double> weights;
  for (const Cell* cell : cells)
    weights[*job.site_at(process, cell->ref)] +=
        std::ranges::max(cell->pages, {}, &FloorChange::bytes).bytes;
  return weights;
}

std::vector<LibraryMappings> pools_of(const Job& job, int process) {
  std::map<std::string, LibraryMappings> by_binary;
  for (const Cell& cell : job.ledger_of(process)->cells) {
    // Small mappings are skipped. Python makes them for its stacks of frames, and they are not
    // worth reading its symbols for.
    constexpr float kSmallest = 64 << 10;
    if (cell.kind != Kind::mmap || cell.is_segment() || cell.pages.empty() ||
        std::ranges::max(cell.pages, {}, &FloorChange::bytes).bytes < kSmallest)
      continue;
    const Mapper mapper = job.facts.mapper_of(cell.stack);
    if (mapper.owner != Mapper::Owner::user)
      by_binary.try_emplace(mapper.binary, LibraryMappings{mapper, {}})
          .first->second.cells.push_back(&cell);
  }
  std::vector<LibraryMappings> pools;
  pools.reserve(by_binary.size());
  for (auto& [binary, pool] : by_binary) pools.push_back(std::move(pool));
  return pools;
}

}  // namespace leakline
