// One process's part of a snapshot.
#pragma once

#include <map>

#include "report/trace/ledger.h"

namespace leakline {

struct SnapshotHeader {
  uint64_t process = 0;
  uint32_t flags = 0;
  uint32_t traits = 0;
  int64_t elapsed_ns = 0;  // since the process started
};

// Says that a snapshot covers a whole job.
struct WholeJobMark {
  uint64_t job = 0;  // 0 for every job in the folder
  int64_t unix_ns = 0;
};

struct Snapshot {
  SnapshotHeader header;
  std::map<Ref, Amount> amounts;
  std::vector<Resource> resources;
};

// The state that the ledger shows.
Snapshot snapshot_of(const Ledger& ledger, uint32_t flags, int64_t elapsed_ns);

// These throw Unreadable. A snapshot is whole or of no use.
SnapshotHeader read_snapshot_header(const fs::path& path);
Snapshot parse_snapshot(std::string_view bytes);
WholeJobMark parse_mark(std::string_view bytes);

std::string serialize(const Snapshot& snapshot);
std::string serialize(const WholeJobMark& mark);

}  // namespace leakline
