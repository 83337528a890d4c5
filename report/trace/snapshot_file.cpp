#include "report/trace/snapshot_file.h"

namespace leakline {
namespace {

template <class T>
T peek_front(std::string_view bytes) {
  if (bytes.size() < sizeof(T)) throw Unreadable("it is truncated");
  T value;
  std::memcpy(static_cast<void*>(&value), bytes.data(), sizeof value);
  return value;
}

template <class T>
void append(std::string& bytes, const T& value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

}  // namespace

format::SnapshotHeader parse_snapshot_header(std::string_view bytes) {
  check_magic_and_version(bytes, format::kSnapshotMagic, "snapshot");
  const auto header = peek_front<format::SnapshotHeader>(bytes);
  if (header.elapsed_ns < 0) throw Unreadable("its header is damaged");
  return header;
}

Snapshot parse_snapshot(std::string_view bytes) {
  Snapshot snapshot;
  snapshot.header = parse_snapshot_header(bytes);
  bytes.remove_prefix(sizeof snapshot.header);
  for (;;) {
    const auto head = peek_front<format::Head>(bytes);
    if (head.type == format::Type::resource && head.lines != 0) {
      const size_t size = head.lines * format::kLine;
      if (bytes.size() < size) throw Unreadable("it is truncated");
      snapshot.resources.push_back(parse_resource(bytes.substr(0, size)));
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

std::string serialize_snapshot(const Ledger& ledger, uint32_t flags, int64_t elapsed_ns) {
  std::string bytes;
  append(bytes,
         format::SnapshotHeader{format::kSnapshotMagic, format::kVersion, flags,
                                ledger.header.identity.id, elapsed_ns, ledger.header.traits, 0});
  for (const Cell& cell : ledger.cells) {
    if (!cell.amount.empty()) append(bytes, format::count_of(cell.ref, cell.amount));
  }
  for (const Resource& resource : ledger.resources) {
    if (!resource.has(format::kLive)) continue;
    format::Resource fixed = resource;
    fixed.head.lines = 2 + resource.name.size() / format::kLine;
    append(bytes, fixed);
    bytes.append(resource.name).append(format::kLine - resource.name.size() % format::kLine, '\0');
  }
  append(bytes, format::count_of(0, {}));
  return bytes;
}

}  // namespace leakline
