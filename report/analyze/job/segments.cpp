#include "report/analyze/job/segments.h"

namespace leakline {
namespace {

using SegmentId = std::tuple<std::string, uint64_t, uint64_t, uint64_t>;

void add_record(const Job& job, const Process& process, const Resource& record,
                const std::map<uint64_t, int>& process_by_id, HeldSegment& held) {
  Segment& segment = held.segment;
  // A forked child that only inherited the segment knows least about it.
  if (held.path.empty() || record.has(format::kCreated)) held.path = record.name;
  held.device = record.device;
  held.inode = record.inode;
  segment.host = process.host;
  segment.bytes = std::max(segment.bytes, record.bytes);
  segment.named = segment.named || record.has(format::kNamed);
  if (record.has(format::kOpen) || record.has(format::kMapped))
    segment.holders.push_back(process.id);
  if (record.has(format::kMapped) || record.has(format::kMappedToTheEnd))
    segment.mappers.push_back(process.id);
  held.cells.emplace_back(process.id, record.cell);
  if (record.has(format::kCreated))
    held.made = process.started + record.tick * format::kTickSeconds;
  const auto maker = process_by_id.find(record.creator_process);
  if (maker == process_by_id.end()) return;
  const auto site = job.site_at(maker->second, record.creator_cell);
  if (site && job.sites[*site].kind == Kind::shm) held.maker = {maker->second, record.creator_cell};
}

}  // namespace

std::string segment_name(std::string_view path) {
  constexpr std::string_view kFolder = "/dev/shm";
  return std::string(path.starts_with("/dev/shm/") ? path.substr(kFolder.size()) : path);
}

std::vector<HeldSegment> match_segments(const Job& job, const std::vector<ProcessState>& moment) {
  std::map<uint64_t, int> process_by_id;
  for (const Process& process : job.tree.processes) {
    if (const Ledger* ledger = job.ledger_of(process.id))
      process_by_id[ledger->identity.id] = process.id;
  }
  std::map<SegmentId, HeldSegment> by_identity;
  std::set<SegmentId> unlinked;
  for (const Process& process : job.tree.processes) {
    // A process that is not judged may still have removed another's name.
    if (!moment[process.id].included && !process.is_left_out) continue;
    for (const Resource& record : moment[process.id].resources) {
      const bool is_segment = record.role == format::Role::segment;
      if (!record.has(format::kLive) || (!is_segment && record.role != format::Role::unlinked))
        continue;
      const SegmentId identity = {process.host, job.ledger_of(process.id)->identity.boot,
                                  record.device, record.inode};
      const auto site = job.site_at(process.id, record.cell);
      if (!is_segment) unlinked.insert(identity);
      if (is_segment && !process.is_left_out && site && job.sites[*site].kind == Kind::shm)
        add_record(job, process, record, process_by_id, by_identity[identity]);
    }
  }
  std::vector<HeldSegment> outstanding;
  for (auto& [identity, held] : by_identity) {
    Segment& segment = held.segment;
    segment.named = segment.named && !unlinked.contains(identity);
    const auto [process, cell] = held.maker.value_or(held.cells.front());
    // A forked child that has ended still seems to hold the segments that it only inherited. That
    // is no leak of the child's, unless the maker released the segment at once and the child ran
    // until the job ended.
    const bool was_handed_on = job.ledger_of(process)->cell(cell)->floor.empty();
    const auto keeps_it = [&, &cells = held.cells](int holder) {
      const Ref hold = std::ranges::find(cells, holder, &std::pair<int, Ref>::first)->second;
      const Ledger& ledger = *job.ledger_of(holder);
      return moment[holder].running || ledger.identity.forked_from == 0 ||
             ledger.cell(hold)->stack != 0 ||
             (was_handed_on && job.tree.processes[holder].ended > job.seconds - 0.1);
    };
    if (!segment.named && std::ranges::none_of(segment.holders, keeps_it)) continue;
    segment.site = static_cast<int>(*job.site_at(process, cell));
    segment.name = segment_name(held.path);
    outstanding.push_back(std::move(held));
  }
  return outstanding;
}

}  // namespace leakline
