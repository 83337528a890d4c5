// Finds the records that belong to a line of the ledger: the frames that continue a stack, a
// stack's cells and a cell's note. Lock-free; may run in a signal handler.
#pragma once

#include "interpose/ledger/file.h"
#include "interpose/tables/child_index.h"

namespace leakline::ledger {

inline constexpr int kRefBits = std::bit_width(format::kMaxFileBytes / format::kLine - 1);
extern ChildIndex<kRefBits> attachments;

inline constexpr format::NodeId kNodesPerLine = format::kLine / sizeof(format::Node);
constexpr Ref line_of(format::NodeId node) { return node / kNodesPerLine; }

// 0 if there is none. Racing threads may each attach an equal record, which a reader merges.
template <class IsWanted>
Ref find_attached(Ref owner, uint64_t hash, format::Type type, IsWanted is_wanted) {
  return attachments.find(owner, hash,
                          [&](Ref ref) { return load_head(ref).type == type && is_wanted(ref); });
}

// For a record that has been committed.
void attach(Ref owner, uint64_t hash, Ref ref);

}  // namespace leakline::ledger
