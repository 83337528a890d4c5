#include "report/analyze/findings/removed_files.h"

namespace leakline {

// A process records only its latest removals. So they are a sample, if it has made that many, and
// one whose latest removals are mostly of this line's files is taken to have removed the others
// too.
bool were_removed_by_the_job(const Job& job, const Evidence& evidence) {
  const int maker = *evidence.processes.begin();
  std::map<std::pair<uint64_t, uint64_t>, double> made;  // by device and inode, the time
  size_t own = 0;
  const auto seconds_of = [&](const Process& process, const Resource& record) {
    return process.started + record.tick * format::kTickSeconds;
  };
  const auto for_each_live = [&](format::Role role, const auto& visit) {
    for (const Process& process : job.tree.processes) {
      const Ledger* ledger = job.ledger_of(process.id);
      if (ledger == nullptr || process.host != job.tree.processes[maker].host) continue;
      for (const Resource& record : ledger->resources) {
        if (record.role == role && record.has(format::kLive)) visit(process, record);
      }
    }
  };
  // The same line in sibling workers counts too, since the sample may have only their files.
  for_each_live(format::Role::file, [&](const Process& process, const Resource& record) {
    const Cell* cell = job.ledger_of(process.id)->cell(record.cell);
    if (cell == nullptr || job.facts.line_key(cell->stack) != evidence.line) return;
    made[{record.device, record.inode}] = seconds_of(process, record);
    own += process.id == maker ? 1 : 0;
  });
  size_t removed = 0;
  for_each_live(format::Role::removed_file, [&](const Process& process, const Resource& record) {
    // An earlier removal was of another file, whose inode this one has been given.
    const auto file = made.find({record.device, record.inode});
    removed += file != made.end() && file->second < seconds_of(process, record) ? 1 : 0;
  });
  return own != 0 && 2 * removed > std::min(made.size(), format::kFileRemovalsKept);
}

}  // namespace leakline
