#include "report/analyze/timeline/judged_lines.h"

namespace leakline {
namespace {

bool is_warm_up(const Job& job, int process, const Cell& cell) {
  return job.facts.is_loading_code(cell.stack) &&
         job.states[process].end * format::kTickSeconds < format::kWarmUpSeconds;
}

}  // namespace

bool is_jvms_own(const Job& job, int process, const Cell& cell) {
  if (!job.ledger_of(process)->has_runtime(Language::jvm)) return false;
  return (cell.kind == Kind::heap || cell.kind == Kind::mmap ||
          (cell.kind == Kind::thread && !job.facts.blame(cell.stack))) &&
         job.facts.is_jvm_internal(cell.stack);
}

bool is_judged_over_time(const Job& job, int process) {
  return job.is_judged(process) &&
         !job.trace.tests.cells.contains(job.ledger_of(process)->identity.id);
}

// What the cell still holds at the end is waiting for one more collection, so it counts as one.
// Arenas are left out, since they hold objects of every line.
bool waits_in_cycles(const Cell& cell) {
  constexpr int64_t kAgainAndAgain = 3;
  return cell.collections >= 2 &&
         cell.collections + (cell.floor.size() > 1 ? 1 : 0) >= kAgainAndAgain &&
         !cell.has(format::kArena) && cell.released_bytes <= cell.collected_bytes / 4;
}

std::vector<JudgedLine> gather_judged_lines(const Job& job) {
  // What is suppressed is judged apart, so that the report can say what each rule hid.
  std::map<std::tuple<Kind, LineKey, std::optional<int>, bool, bool, bool, const Rule*,
                      decltype(MergedSite::reason_suppressed_by)>,
           JudgedLine>
      groups;
  job.for_each_cell([&](int process, const Cell& cell, SiteId id) {
    if ((cell.floor.empty() && cell.lost.empty() && cell.collections == 0) || cell.is_segment())
      return;
    if (!is_judged_over_time(job, process) || is_warm_up(job, process, cell) ||
        is_jvms_own(job, process, cell))
      return;
    // Checkpoints, logs and caches have names that the program chose.
    if (cell.kind == Kind::file && !cell.has(format::kCreates) &&
        job.facts.sign_in(cell.stack, {Sign::makes_temporary_name}) == Sign::none)
      return;
    if (cell.kind != Kind::heap && !row_of(cell.kind).has_device &&
        job.facts.is_cuda_driver(cell.stack))
      return;
    const LineKey line = cell.has(format::kArena) ? kArenas : job.facts.line_key(cell.stack);
    const MergedSite& site = job.sites[id];
    groups
        .try_emplace(
            {cell.kind, line, site.device, site.reserved, is_collected(site.pool),
             job.facts.is_loading_code(cell.stack), site.suppressed_by, site.reason_suppressed_by},
            JudgedLine{cell.kind, line, {}})
        .first->second.cells[process]
        .push_back(&cell);
  });
  std::vector<JudgedLine> judged;
  judged.reserve(groups.size());
  for (auto& [key, group] : groups) judged.push_back(std::move(group));
  return judged;
}

}  // namespace leakline
