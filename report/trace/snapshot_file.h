// One process's part of a snapshot.
#pragma once

#include <map>

#include "interpose/format/snapshot.h"
#include "report/trace/ledger_file.h"

namespace leakline {

struct Snapshot {
  format::SnapshotHeader header{};
  std::map<Ref, Amount> amounts;
  std::vector<Resource> resources;
};

// Both throw Unreadable. A snapshot is whole or of no use.
format::SnapshotHeader parse_snapshot_header(std::string_view bytes);
Snapshot parse_snapshot(std::string_view bytes);

std::string serialize_snapshot(const Ledger& ledger, uint32_t flags, int64_t elapsed_ns);

}  // namespace leakline
