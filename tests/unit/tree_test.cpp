// The tree of paths to a line's targets, on graphs that are made by hand.
#include "report/keepers/tree.h"

#include "tests/unit/catch.h"

namespace leakline {
namespace {

// A variable holds the head of a chain, and a bystander has a stale pointer to one of its links.
struct ChainWithShortCut {
  static constexpr NodeId kRoot = 0;
  static constexpr NodeId kHolder = 1;
  static constexpr NodeId kBystander = 2;
  static constexpr NodeId kHead = 3;
  static constexpr NodeId kLinks = 400;

  explicit ChainWithShortCut(NodeId stale_link) {
    add({.kind = NodeKind::globals, .root_cost = 0}, {kHolder, kBystander}, EdgeKind::variable);
    add({.type = names.intern("Tensor"), .kind = NodeKind::object}, {kHead}, EdgeKind::field);
    add({.type = names.intern("Parameter"), .kind = NodeKind::object}, {kHead + stale_link},
        EdgeKind::field);
    for (NodeId link = kHead; link + 1 < kHead + kLinks; ++link)
      add({.type = names.intern("Link")}, {link + 1}, EdgeKind::field);
    add({.type = names.intern("Link")}, {}, EdgeKind::field);
  }

  void add(Node node, const std::vector<NodeId>& children, EdgeKind kind) {
    node.address = (graph.nodes.size() + 1) * kWord;
    node.first_edge = graph.edges.size();
    node.edge_count = children.size();
    const NodeId id = graph.add(node);
    for (const NodeId child : children)
      graph.edges.push_back(Edge{id, child, 0, kind, cost::kScanned});
  }

  Names names;
  Graph graph{names};
};

TEST_CASE("a stale pointer into a chain does not take the place of its holder", "[keepers]") {
  using Chain = ChainWithShortCut;
  const NodeId stale_link = GENERATE(1, 2, 5, 19, 50, 300);
  const NodeId spacing = GENERATE(1, 7, 40);
  const Chain chain(stale_link);
  std::vector<Target> targets;
  for (NodeId link = 20; link < Chain::kLinks; link += spacing)
    targets.push_back({.node = Chain::kHead + link});
  const Tree tree = grow_tree(chain.graph, chain.graph.routes(), chain.graph.edges_into(), targets);
  REQUIRE(tree.trunk.size() > 2);
  CHECK(tree.trunk[0] == Chain::kRoot);
  CHECK(tree.trunk[1] == Chain::kHolder);
  CHECK(tree.branches.at(Chain::kHolder).weight == tree.weight);
}

}  // namespace
}  // namespace leakline
