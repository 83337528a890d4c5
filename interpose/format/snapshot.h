// A snapshot file holds the part of one ledger that changes: FOLDER/snapshot-N/NAME.snapshot.
// Stacks and names never change, so they stay in the ledger.
#pragma once

#include "interpose/format/ledger.h"

namespace leakline::format {

inline constexpr Magic kSnapshotMagic = {'L', 'K', 'L', 'N', 'S', 'N', 'A', 'P'};
inline constexpr std::string_view kSnapshotFolder = "snapshot-";
inline constexpr std::string_view kSnapshotSuffix = ".snapshot";

enum SnapshotFlag : uint32_t {
  kWholeJob = 1U << 0,
  kWasRunning = 1U << 1,
};

// Followed by Counts and live Resources in any order, and last by a Count of cell 0.
struct SnapshotHeader {
  Magic magic;
  uint32_t version;
  uint32_t flags;
  uint64_t process;
  int64_t elapsed_ns;  // since the process started
  uint32_t traits;
  uint32_t unused;
};

struct Count {
  Head head;  // of type cell
  Ref cell;
  uint32_t unused;
  Amount amount;
};

constexpr Count count_of(Ref cell, Amount amount) {
  return {{0, Type::cell, 0, 0, 0}, cell, 0, amount};
}

}  // namespace leakline::format
