#include "report/keepers/rising_lines.h"

#include "report/analyze/job/process_state.h"
#include "report/analyze/measure/parameters.h"
#include "report/analyze/timeline/judged_lines.h"
#include "report/analyze/timeline/pools.h"

namespace leakline {
namespace {

// How far the cell rose, in bytes. A unit of a counted kind weighs 64 KiB, as in the thresholds.
double rise_of(const Cell& cell, const std::vector<FloorChange>& steps, Tick since, Tick now) {
  constexpr double kBytesInUnit = 64 << 10;
  constexpr size_t kFewestSteps = 2;
  if (cell.collections >= 2) return static_cast<double>(cell.largest_pile);
  if (steps.size() < kFewestSteps && cell.sampling_interval <= 1) return 0;
  const Amount rise = floor_at(steps, now) - floor_at(steps, since);
  return static_cast<double>(rise.bytes) +
         (has_only_bytes(cell.kind) ? 0 : static_cast<double>(rise.count) * kBytesInUnit);
}

double rise_of(const RisingLine& line) {
  double rise = 0;
  for (const auto& [cell, its_rise] : line.cells) rise += its_rise;
  return rise;
}

}  // namespace

std::vector<RisingLine> rising_lines(const Job& job, int process, Tick since) {
  constexpr double kLeastRise = 128 << 10;
  constexpr size_t kMostLines = 48;
  const Tick now = job.states[process].end;
  std::vector<RisingLine> lines;
  std::set<Ref> in_pools;
  for (const LibraryMappings& pool : pools_of(job, process)) {
    RisingLine line{.is_pool = true};
    for (const Cell* cell : pool.cells) {
      line.cells[cell->ref] = std::max(rise_of(*cell, cell->pages, since, now), 0.0);
      in_pools.insert(cell->ref);
    }
    if (pool.mapper.owner == Mapper::Owner::library &&
        part_of({.path = pool.mapper.binary}) != Part::python &&
        rise_of(line) >= kNotable * Thresholds{}.bytes)
      lines.push_back(std::move(line));
  }
  std::map<std::tuple<Kind, LineKey, bool>, RisingLine> by_line;
  for (const Cell& cell : job.ledger_of(process)->cells) {
    const std::vector<FloorChange>& steps =
        cell.pool() == Pool::python ? cell.uncounted : cell.floor;
    const double rise = rise_of(cell, steps, since, now);
    if (rise <= 0 || cell.kind == Kind::file || cell.is_segment() || cell.has(format::kArena) ||
        in_pools.contains(cell.ref) || job.facts.is_loading_code(cell.stack) ||
        is_jvms_own(job, process, cell) ||
        // The driver's own mapping of a buffer, or its block for a handle, has the same address.
        (!row_of(cell.kind).has_device && job.facts.is_cuda_driver(cell.stack)))
      continue;
    const bool is_of_objects =
        is_collected(cell.pool()) || job.facts.is_storage_of_object(cell.stack);
    RisingLine& line = by_line[{cell.kind, job.facts.line_key(cell.stack), is_of_objects}];
    line.is_of_objects = is_of_objects;
    line.cells[cell.ref] = rise;
    line.held += floor_at(steps, now);
  }
  for (auto& [key, line] : by_line) {
    if (rise_of(line) >= kLeastRise) lines.push_back(std::move(line));
  }
  std::ranges::sort(lines, std::greater(), [](const RisingLine& line) { return rise_of(line); });
  lines.resize(std::min(lines.size(), kMostLines));
  return lines;
}

std::vector<Target> targets_of(const std::vector<RisingLine>& lines, const Ledger& ledger,
                               const std::vector<RecordedBlock>& earlier,
                               const std::vector<RecordedBlock>& blocks) {
  constexpr double kMostOfLine = 2000;
  std::map<Ref, std::vector<Target>> by_cell;
  for (const RisingLine& line : lines) {
    for (const auto& [cell, rise] : line.cells) by_cell[cell];
  }
  for (const RecordedBlock& block : blocks) {
    const auto found = by_cell.find(block.cell);
    if (found == by_cell.end() || !std::ranges::binary_search(earlier, block)) continue;
    const Cell& cell = *ledger.cell(block.cell);
    found->second.push_back({block.begin, block.begin + std::max<uint64_t>(block.bytes, 1),
                             is_collected(cell.pool()) ? Target::Form::object
                             : cell.kind == Kind::heap ? Target::Form::block
                                                       : Target::Form::handle});
  }
  for (const Resource& resource : ledger.resources) {
    const Address address = address_of_descriptor(resource.number);
    if (resource.role == format::Role::descriptor && resource.has(format::kLive) &&
        by_cell.contains(resource.cell))
      by_cell[resource.cell].push_back({address, address + 1, Target::Form::handle});
  }
  std::vector<Target> targets;
  for (size_t index = 0; index < lines.size(); ++index) {
    const double whole = rise_of(lines[index]);
    for (const auto& [cell, rise] : lines[index].cells) {
      const std::vector<Target>& all = by_cell[cell];
      const size_t count = std::min(
          all.size(),
          lines[index].is_pool ? SIZE_MAX : 4 + static_cast<size_t>(kMostOfLine * rise / whole));
      for (size_t taken = 0; taken < count; ++taken) {
        Target& target = targets.emplace_back(all[taken * all.size() / count]);
        target.line = index;
        target.cell = cell;
        target.weight = rise / static_cast<double>(count);
        if (lines[index].is_pool) target.form = Target::Form::pool;
      }
    }
  }
  return targets;
}

}  // namespace leakline
