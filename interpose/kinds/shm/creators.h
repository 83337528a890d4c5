// Who made each recent shared-memory segment, in a small file that all of a job's processes on one
// host map. A receiver copies the origin into its own record, so the maker can forget a segment
// once it lets go, and no ledger grows with the number of segments that ever existed.
// Needs a side stack. The caller serialises its own threads; the first use blocks on the file
// system.
#pragma once

#include <optional>

#include "interpose/format/v2.h"

namespace leakline::segments {

struct Creator {
  uint64_t process;
  format::Ref cell;
};

void announce_creator(uint64_t device, uint64_t inode, Creator origin);
std::optional<Creator> find_creator(uint64_t device, uint64_t inode);

}  // namespace leakline::segments
