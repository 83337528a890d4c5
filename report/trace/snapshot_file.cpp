#include "report/trace/snapshot_file.h"

#include "report/trace/records.h"

namespace leakline {
namespace {

template <class T>
T peek_front(std::string_view bytes) {
  if (bytes.size() < sizeof(T)) throw Unreadable("it is truncated");
  return read_as<T>(bytes);
}

SnapshotHeader parse_snapshot_header(std::string_view bytes) {
  check_magic_and_version(bytes, format::kSnapshotMagic, "snapshot");
  const auto header = peek_front<format::SnapshotHeader>(bytes);
  if (header.elapsed_ns < 0) throw Unreadable("its header is damaged");
  return {header.process, header.flags, header.traits, header.elapsed_ns};
}

}  // namespace

Snapshot snapshot_of(const Ledger& ledger, uint32_t flags, int64_t elapsed_ns) {
  Snapshot snapshot{.header = {ledger.identity.id, flags, ledger.traits, elapsed_ns}};
  for (const Cell& cell : ledger.cells) {
    if (!cell.amount.empty()) snapshot.amounts[cell.ref] = cell.amount;
  }
  std::ranges::copy_if(ledger.resources, std::back_inserter(snapshot.resources),
                       [](const Resource& resource) { return resource.has(format::kLive); });
  return snapshot;
}

SnapshotHeader read_snapshot_header(const fs::path& path) {
  return parse_snapshot_header(read_regular_file(path, sizeof(format::SnapshotHeader)));
}

Snapshot parse_snapshot(std::string_view bytes) {
  Snapshot snapshot{.header = parse_snapshot_header(bytes)};
  bytes.remove_prefix(sizeof(format::SnapshotHeader));
  for (;;) {
    const auto head = peek_front<format::Head>(bytes);
    if (head.type != format::Type::cell && head.lines != 0) {
      const size_t size = head.lines * format::kLine;
      if (bytes.size() < size) throw Unreadable("it is truncated");
      const auto resource = head.type == format::Type::resource
                                ? parse_resource(bytes.substr(0, size))
                                : std::nullopt;
      if (resource) snapshot.resources.push_back(*resource);
      bytes.remove_prefix(size);
      continue;
    }
    const auto count = peek_front<format::Count>(bytes);
    bytes.remove_prefix(sizeof count);
    if (head.type != format::Type::cell || !is_plausible(count.amount) ||
        (count.cell == 0 && !bytes.empty())) {
      throw Unreadable("it is damaged");
    }
    if (count.cell == 0) return snapshot;
    snapshot.amounts[count.cell] = count.amount;
  }
}

WholeJobMark parse_mark(std::string_view bytes) {
  check_magic_and_version(bytes, format::kMarkMagic, "snapshot");
  const auto mark = peek_front<format::WholeJobMark>(bytes);
  return {mark.job, std::max<int64_t>(mark.unix_ns, 0)};
}

std::string serialize(const Snapshot& snapshot) {
  const SnapshotHeader& header = snapshot.header;
  std::string bytes(
      bytes_of(format::SnapshotHeader{format::kSnapshotMagic, format::kVersion, header.flags,
                                      header.process, header.elapsed_ns, header.traits, 0}));
  for (const auto& [cell, amount] : snapshot.amounts)
    bytes += bytes_of(format::count_of(cell, amount));
  for (const Resource& resource : snapshot.resources) bytes += serialize_resource(resource);
  return bytes.append(bytes_of(format::count_of(0, {})));
}

std::string serialize(const WholeJobMark& mark) {
  return std::string(bytes_of(
      format::WholeJobMark{format::kMarkMagic, format::kVersion, 0, mark.job, mark.unix_ns}));
}

}  // namespace leakline
