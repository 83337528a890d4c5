#include "report/keepers/tree.h"

#include <algorithm>
#include <map>
#include <set>

namespace leakline {
namespace {

using Shape = std::tuple<NameId, NodeKind, EdgeKind, uint32_t>;
using Steps = std::unordered_map<NodeId, EdgeId>;

class Vote {
 public:
  Vote(const Graph& graph, const Routes& routes, const std::vector<EdgeId>& into)
      : graph_(graph), routes_(routes), into_(into) {}

  // The voters start as the targets. Each round elects the shape of edge that leads into most of
  // them, and the sources of those edges vote next, for as long as they agree.
  void climb(std::vector<NodeId> voters) {
    constexpr size_t kFewestVoters = 3;
    constexpr int kMostRounds = 256;
    std::set<Shape> elected;
    for (int round = 0; round < kMostRounds; ++round) {
      std::ranges::sort(voters);
      voters.erase(std::unique(voters.begin(), voters.end()), voters.end());
      std::erase_if(voters, [&](NodeId node) {
        return steps.contains(node) || graph_.nodes[node].is_root();
      });
      if (voters.size() < kFewestVoters) break;
      const std::optional<Shape> shape = elect(voters);
      if (shape && std::get<NodeKind>(*shape) == NodeKind::block) elected.insert(*shape);
      for (NodeId& voter : voters) {
        const std::map<Shape, EdgeId> choices =
            shape ? choices_of(voter) : std::map<Shape, EdgeId>();
        const EdgeId edge =
            shape && choices.contains(*shape) ? choices.at(*shape) : routes_.last_edge[voter];
        steps[voter] = edge;
        voter = graph_.edges[edge].from;
      }
    }
    for (const NodeId voter : voters) follow_chain(voter, elected);
  }

  Steps steps;

 private:
  // Follows edges of the elected shapes up to the head of a native chain. Too few voters are left
  // to get there by voting, and a stale pointer to one of the first links would otherwise seem to
  // keep all the rest.
  void follow_chain(NodeId link, const std::set<Shape>& shapes) {
    while (!steps.contains(link) && !graph_.nodes[link].is_root()) {
      const std::map<Shape, EdgeId> choices = choices_of(link);
      const auto next = std::ranges::find_if(
          choices, [&](const auto& choice) { return shapes.contains(choice.first); });
      if (next == choices.end()) return;
      steps[link] = next->second;
      link = graph_.edges[next->second].from;
    }
  }

  [[nodiscard]] uint32_t cost_by(EdgeId edge) const {
    return routes_.cost[graph_.edges[edge].from] + graph_.edges[edge].cost;
  }

  // The cheapest edge of each shape.
  [[nodiscard]] std::map<Shape, EdgeId> choices_of(NodeId voter) const {
    constexpr size_t kMostSources = 64;
    std::map<Shape, EdgeId> choices;
    const std::span<const EdgeId> sources = graph_.sources_of(voter, into_);
    for (const EdgeId id : sources.first(std::min(sources.size(), kMostSources))) {
      const Edge& edge = graph_.edges[id];
      const Node& source = graph_.nodes[edge.from];
      // What can only be reached through the voter does not keep it.
      if (routes_.cost[edge.from] == kNowhere || is_under(edge.from, voter)) continue;
      // In an array of pointers the offset says nothing.
      constexpr uint32_t kLargestStruct = 1024;
      const bool is_array =
          edge.kind == EdgeKind::field && !source.is_managed() && source.size > kLargestStruct;
      const auto [entry, added] =
          choices.try_emplace({source.type, source.kind, edge.kind,
                               is_array || edge.kind == EdgeKind::value ? 0 : edge.label},
                              id);
      if (cost_by(id) < cost_by(entry->second)) entry->second = id;
    }
    return choices;
  }

  [[nodiscard]] bool is_under(NodeId node, NodeId above) const {
    constexpr int kFurthest = 8;
    for (int step = 0; step < kFurthest && node != above && routes_.last_edge[node] != kNowhere;
         ++step)
      node = graph_.edges[routes_.last_edge[node]].from;
    return node == above;
  }

  [[nodiscard]] std::optional<Shape> elect(const std::vector<NodeId>& voters) const {
    constexpr double kQuorum = 0.7;
    struct Tally {
      double votes = 0;
      double cost = 0;
    };
    std::map<Shape, Tally> tallies;
    for (const NodeId voter : voters) {
      for (const auto& [shape, edge] : choices_of(voter)) {
        ++tallies[shape].votes;
        tallies[shape].cost += cost_by(edge) - routes_.cost[voter];
      }
    }
    std::erase_if(tallies, [&](const auto& entry) {
      return entry.second.votes < kQuorum * static_cast<double>(voters.size());
    });
    if (tallies.empty()) return std::nullopt;
    return std::ranges::min_element(
               tallies, {},
               [](const auto& entry) { return entry.second.cost / entry.second.votes; })
        ->first;
  }

  const Graph& graph_;
  const Routes& routes_;
  const std::vector<EdgeId>& into_;
};

// Steps that lead round in a ring never get to a root, and their targets weigh nothing.
Tree tree_of(const Graph& graph, const Routes& routes, const Steps& steps,
             const std::vector<const Target*>& targets) {
  Tree tree;
  for (const Target* target : targets) {
    NodeId node = target->node;
    bool is_new = !tree.branches.contains(node);
    tree.branches[node].weight += target->weight * target->stands_for;
    while (is_new && !graph.nodes[node].is_root()) {
      const auto step = steps.find(node);
      const EdgeId edge = tree.branches[node].edge =
          step != steps.end() ? step->second : routes.last_edge[node];
      node = graph.edges[edge].from;
      is_new = !tree.branches.contains(node);
      ++tree.branches[node].children;
    }
  }
  std::unordered_map<NodeId, uint32_t> summed;
  std::vector<NodeId> ready;
  for (const auto& [node, branch] : tree.branches) {
    if (branch.children == 0) ready.push_back(node);
  }
  NodeId root = kNowhere;
  while (!ready.empty()) {
    const NodeId node = ready.back();
    ready.pop_back();
    const Branch& branch = tree.branches[node];
    const NodeId above = branch.edge == kNowhere ? kNowhere : graph.edges[branch.edge].from;
    NodeId& heaviest = above == kNowhere ? root : tree.branches[above].heaviest;
    if (heaviest == kNowhere || branch.weight > tree.branches[heaviest].weight) heaviest = node;
    (above == kNowhere ? tree.weight : tree.branches[above].weight) += branch.weight;
    if (above != kNowhere && ++summed[above] == tree.branches[above].children)
      ready.push_back(above);
  }
  for (NodeId node = root; node != kNowhere; node = tree.branches[node].heaviest)
    tree.trunk.push_back(node);
  return tree;
}

}  // namespace

Tree grow_tree(const Graph& graph, const Routes& routes, const std::vector<EdgeId>& into,
               std::span<const Target> targets) {
  std::vector<const Target*> reached;
  std::map<format::Ref, std::vector<NodeId>> by_cell;
  for (const Target& target : targets) {
    if (target.node == kNowhere || routes.cost[target.node] == kNowhere) continue;
    reached.push_back(&target);
    by_cell[target.cell].push_back(target.node);
  }
  Vote vote(graph, routes, into);
  for (auto& [cell, nodes] : by_cell) vote.climb(std::move(nodes));
  Tree voted = tree_of(graph, routes, vote.steps, reached);
  Tree cheapest = tree_of(graph, routes, {}, reached);
  return voted.weight >= 0.7 * cheapest.weight ? std::move(voted) : std::move(cheapest);
}

}  // namespace leakline
