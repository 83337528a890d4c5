// Finds the records that belong to a line of the ledger: the frames that continue a stack, a
// stack's cells and a cell's note. Lock-free; may run in a signal handler.
#pragma once

#include "interpose/ledger/file.h"
#include "interpose/tables/child_index.h"

namespace leakline::ledger {

inline constexpr int kRefBits = std::bit_width(kMaxLines - 1);
extern ChildIndex<kRefBits> record_index;  // defined in site_tree.cpp

// 0 if there is none.
template <class IsWanted>
Ref find_child(Ref parent, uint64_t hash, format::Type type, IsWanted is_wanted) {
  return record_index.find(parent, hash,
                           [&](Ref ref) { return load_head(ref).type == type && is_wanted(ref); });
}

}  // namespace leakline::ledger
