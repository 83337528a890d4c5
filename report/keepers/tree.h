// The paths from the roots to one line's targets, merged into a tree.
#pragma once

#include "report/keepers/targets.h"

namespace leakline {

struct Branch {
  EdgeId edge = kNowhere;  // that leads to it; kNowhere for a root
  double weight = 0;       // of the targets at and under it
  uint32_t children = 0;
  NodeId heaviest = kNowhere;  // the child with the most weight
};

struct Tree {
  std::unordered_map<NodeId, Branch> branches;
  double weight = 0;          // of all the targets that hang from a root
  std::vector<NodeId> trunk;  // from the heaviest root to a target, always by the heaviest child
};

// The edge that leads to that node of the trunk.
inline const Edge& edge_on_trunk(const Graph& graph, const Tree& tree, size_t index) {
  return graph.edges[tree.branches.at(tree.trunk[index]).edge];
}

// Stale pointers make short cuts to some targets, but a true path has the same shape for nearly
// all. So the targets vote on each step, backwards. `into` has the edges into every node.
Tree grow_tree(const Graph& graph, const Routes& routes, const std::vector<EdgeId>& into,
               std::span<const Target> targets);

}  // namespace leakline
