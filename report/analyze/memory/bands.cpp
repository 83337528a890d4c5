#include "report/analyze/memory/bands.h"

#include "report/analyze/job/process_state.h"
#include "report/analyze/timeline/holdings.h"

namespace leakline {
namespace {

constexpr size_t kMostBands = 5;

using CellsByProcess = std::map<int, std::vector<const Cell*>>;

// Samples of Python's small objects stand for the arenas that they lie in.
double resident_in(const Job& job, const CellsByProcess& cells, double seconds) {
  int64_t own = 0;
  int64_t most_shared = 0;
  for (const auto& [process, of_process] : cells) {
    if (!job.memory.is_alive(process, seconds)) continue;
    const Tick tick = job.memory.tick_of(process, seconds);
    int64_t shared = 0;
    for (const Cell* cell : of_process) {
      const Amount floor = floor_at(cell->floor, tick);
      if (cell->kind == Kind::shm) shared += floor.bytes;
      own += cell->pool() == Pool::python ? floor_at(cell->uncounted, tick).bytes
             : cell->kind == Kind::pinned
                 ? floor.bytes
                 : resident_part(*job.ledger_of(process), *cell, floor, tick);
    }
    const float resident = job.memory.reading_at(process, tick).shared;
    most_shared = std::max(most_shared, std::min(shared, static_cast<int64_t>(resident)));
  }
  return static_cast<double>(own + most_shared);
}

}  // namespace

void draw_bands(const Job& job, Report& report) {
  std::set<SiteId> taken;
  const auto add = [&](const std::vector<int>& sites, std::optional<size_t> finding) {
    if (report.bands.size() == kMostBands || taken.contains(sites.front())) return;
    std::set<SiteId> own;
    std::ranges::copy_if(sites, std::inserter(own, own.end()),
                         [&](SiteId site) { return taken.insert(site).second; });
    CellsByProcess cells;
    job.for_each_cell([&](int process, const Cell& cell, SiteId site) {
      if (own.contains(site)) cells[process].push_back(&cell);
    });
    Band band{sites.front(), finding, report.memory.curve};
    for (Point& point : band.curve) point.value = resident_in(job, cells, point.seconds);
    if (std::ranges::any_of(band.curve, [&](Point point) {
          return point.value > static_cast<double>(report.memory.peak) / 200;
        }))
      report.bands.push_back(std::move(band));
  };
  const auto add_line_of = [&](int first) {
    const LineKey line = job.facts.line_key(job.sites[first].blamed_stack());
    std::vector<int> sites = {first};
    for (int site = 0; site < std::ssize(job.sites); ++site) {
      const MergedSite& other = job.sites[site];
      if (other.kind == job.sites[first].kind && other.pool == job.sites[first].pool &&
          job.facts.line_key(other.blamed_stack()) == line)
        sites.push_back(site);
    }
    if (!job.facts.is_loading_code(job.sites[first].stack)) add(sites, std::nullopt);
  };
  for (size_t index = 0; index < std::min(report.findings.size(), 2 * kMostBands); ++index)
    add(report.findings[index].sites, index);
  for (size_t index = 0; index < std::min(report.explanations.size(), kMostBands); ++index) {
    if (const std::optional<int> site = report.explanations[index].site) add_line_of(*site);
  }
  for (const Holding& line : report.memory.lines) add_line_of(line.site);
}

}  // namespace leakline
