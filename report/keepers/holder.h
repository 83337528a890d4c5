// Chooses, on the way to a line's targets, the one object that the user has to change.
#pragma once

#include "report/keepers/tree.h"
#include "report/keepers/walk.h"

namespace leakline {

struct Holder {
  size_t index = 0;  // in the tree's trunk
  double share = 0;  // of the line's targets that it holds, with its like
  bool has_grown = false;
  bool is_certain = false;
};

// `has_grown` tells whether a container is longer now than when the walk passed it. Nothing unless
// some holder is probable.
std::optional<Holder> choose_holder(const Walk& walk, const Tree& tree,
                                    std::span<const Target> targets,
                                    const std::function<bool(NodeId)>& has_grown);

}  // namespace leakline
