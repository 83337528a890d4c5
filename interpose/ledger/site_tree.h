// The stacks and cells of one workspace, as a tree in the ledger. A record of frames is a run that
// no earlier stack shares. Lock-free; may run in a signal handler.
//
// A tree has one user at a time. That user can therefore set dead records free for reuse, without
// stopping any other thread: the others reach a cell only through a resource that it still counts.
#pragma once

#include <optional>
#include <span>

#include "interpose/ledger/cells.h"

namespace leakline::ledger {

// A stack, by its innermost frame. Zeros are the empty stack.
struct Stack {
  format::NodeId node;
  format::NodeId last_of_run;
};

struct Frame {
  uint64_t key;  // for the caller's own use
  uint64_t place;
  Ref source;
  Stack stack;  // that ends in this frame
};

inline constexpr format::NodeId kNodesPerLine = format::kLine / sizeof(format::Node);
inline const format::Node& node_at(format::NodeId id) {
  return (&at<format::Node>(id / kNodesPerLine))[id % kNodesPerLine];
}

// How a site's cell was obtained, from the cheapest way to the most expensive.
enum class Lookup : uint8_t { cached, found, stored };

struct Site {
  Ref cell;
  Lookup lookup;
};

// Valid when zeroed.
class SiteTree {
 public:
  void assign(Slot slot);
  [[nodiscard]] Slot slot() const { return slot_; }
  // Differs from tree to tree and after each sweep. Whoever remembers cells or stacks keys them by
  // it.
  [[nodiscard]] uint64_t epoch() const { return epoch_; }

  // Sets the `stack` of each frame, storing those that are new. They run outermost first from
  // `outer`. False if there is no room.
  bool intern_frames(Stack outer, std::span<Frame> frames);
  // Falls back to the kind's overflow cell.
  Site cell_for(const CellKey& key, Tick now);

  // If the tree has grown enough, sets free the cells that have been empty and unused since the
  // last sweep, and the frames that only they needed. True if it swept.
  bool maybe_sweep(Tick now);

 private:
  // Where a record is in the index.
  struct Place {
    Ref parent;
    uint64_t hash;
  };
  [[nodiscard]] Place place_of_frame(format::NodeId caller, Ref source, uint64_t place) const;
  [[nodiscard]] Place place_of_cell(const CellKey& key) const;
  [[nodiscard]] Ref parent_line(format::NodeId stack) const;
  [[nodiscard]] std::optional<Stack> find_callee(Stack caller, const Frame& frame) const;
  bool has_root();
  bool add_run(Stack caller, std::span<Frame> frames);
  bool adopt(Ref ref, Place place);
  bool release_if_dead(Ref ref, Tick now);

  uint64_t epoch_;
  Slot slot_;
  Ref root_;    // a line that stands for the empty stack in the index
  Ref newest_;  // starts the list of the tree's records, in which each comes before its parent
  size_t kept_lines_;
  size_t new_lines_;
  Tick swept_at_;
};

// For a caller that remembers cells and stacks for as long as it likes.
void stop_reusing_sites();
// A sample in a collected heap refers to its cell for a while before it counts there. So no sweep
// takes a cell of that pool which has been used since that time.
void keep_sites_of(Pool pool, Tick used_since);

}  // namespace leakline::ledger
