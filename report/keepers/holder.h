// Chooses, on the ways to a line's targets, the objects that the user has to change.
#pragma once

#include "report/keepers/heap_walk.h"
#include "report/keepers/tree.h"

namespace leakline {

struct Holder {
  Tree tree;
  size_t index = 0;  // in the tree's trunk
  // With those that the program has made in the same way: the same variable in other threads or
  // tasks, or the other lists in a dict of lists.
  std::set<NodeId> alike;
  double share = 0;  // of the line's targets that they hold
  bool has_grown = false;
  bool is_certain = false;

  [[nodiscard]] NodeId node() const { return tree.trunk[index]; }
};

// The likeliest first. There are several if they hold the same targets, or each a part of them, and
// none unless the evidence rules out the others.
std::vector<Holder> choose_holders(const HeapWalk& walk, const Routes& routes,
                                   const std::vector<EdgeId>& into,
                                   std::span<const Target> targets);

}  // namespace leakline
