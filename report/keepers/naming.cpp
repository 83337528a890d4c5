#include "report/keepers/naming.h"

#include <algorithm>

#include "report/base/words.h"
#include "report/symbolize/variables.h"

namespace leakline {
namespace {

// Empty for a step that the code does not spell out.
std::string name_of_step(const Graph& graph, const Edge& edge) {
  const Node& from = graph.nodes[edge.from];
  const Node& to = graph.nodes[edge.to];
  const std::string& type = graph.type_of(edge.to);
  switch (edge.kind) {
    case EdgeKind::variable:
      return graph.name(edge.label);
    case EdgeKind::attribute:
      return edge.label == 0 ? "" : '.' + graph.name(edge.label);
    case EdgeKind::item:
    case EdgeKind::value:
      return edge.label == 0 ? "[…]" : "[\"" + graph.name(edge.label) + "\"]";
    case EdgeKind::key:
      return "(a key)";
    case EdgeKind::field:
      if (type.empty() || (from.is_managed() && to.kind == NodeKind::container)) return "";
      return '(' + type.substr(0, type.find('<')) + ')';
    default:
      return "";
  }
}

std::optional<Keeper> name_variable(const HeapWalk& walk, const Tree& tree, size_t end) {
  const Scope& root = *walk.scope_of(tree.trunk[0]);
  const uint64_t place = root.offset + edge_on_trunk(walk.graph, tree, 1).label;
  // Fields are named only as far as one path leads to nearly all the targets. The last step may
  // lead to only half of them, since a linked list is reached from both its ends.
  const auto share_at = [&](size_t index) {
    return tree.branches.at(tree.trunk[index]).weight / tree.weight;
  };
  std::vector<uint64_t> offsets;
  for (size_t index = 2; index < end && share_at(index - 1) >= 0.85 * share_at(1) &&
                         share_at(index) >= 0.4 * share_at(1);
       ++index)
    offsets.push_back(edge_on_trunk(walk.graph, tree, index).label);
  auto variable = find_variable(root.file, place, offsets);
  if (!variable) return std::nullopt;
  variable->path.insert(variable->path.begin(), "binary " + std::string(file_name(root.file)));
  return Keeper{std::move(variable->path), std::move(variable->type)};
}

// The path's start, and the index of the step that follows it. A way round through a library's
// insides is left out where a coroutine of the user's, or a module's own global, is nearer.
std::pair<std::vector<std::string>, size_t> start_of_path(const HeapWalk& walk,
                                                          const std::vector<EdgeId>& into,
                                                          const Tree& tree, size_t end) {
  constexpr size_t kLongestWayRound = 4;
  const Graph& graph = walk.graph;
  const bool is_users = graph.nodes[tree.trunk[0]].root_cost < cost::kLibrarysRoot;
  for (size_t index = end; index > 0; --index) {
    const Scope* suspended = walk.scope_of(tree.trunk[index]);
    if (!is_users && index < end && suspended != nullptr) return {{suspended->name}, index + 1};
  }
  for (size_t index = end; index > 0 && !is_users; --index) {
    for (const EdgeId id : graph.sources_of(tree.trunk[index], into)) {
      const Edge& edge = graph.edges[id];
      const Scope* suspended =
          graph.nodes[edge.from].is_root() ? nullptr : walk.scope_of(edge.from);
      if (edge.kind == EdgeKind::variable && suspended != nullptr)
        return {{suspended->name, graph.name(edge.label)}, index + 1};
    }
  }
  for (size_t index = end; index > kLongestWayRound; --index) {
    for (const EdgeId id : graph.sources_of(tree.trunk[index], into)) {
      const Edge& edge = graph.edges[id];
      if (edge.kind == EdgeKind::variable && graph.nodes[edge.from].kind == NodeKind::globals)
        return {{walk.scope_of(edge.from)->name, graph.name(edge.label)}, index + 1};
    }
  }
  return {{walk.scope_of(tree.trunk[0])->name}, 1};
}

// Goes backwards, breadth first. For each node it gives the edge that leads towards `start`.
std::pair<std::vector<EdgeId>, std::unordered_map<NodeId, EdgeId>> ancestors_of(
    const Graph& graph, const std::vector<EdgeId>& into, NodeId start) {
  constexpr size_t kMostNodes = 2000;
  std::vector<EdgeId> order;
  std::unordered_map<NodeId, EdgeId> onwards;
  for (size_t done = 0; done <= order.size() && order.size() < kMostNodes; ++done) {
    for (const EdgeId edge :
         graph.sources_of(done == 0 ? start : graph.edges[order[done - 1]].from, into)) {
      if (onwards.try_emplace(graph.edges[edge].from, edge).second) order.push_back(edge);
    }
  }
  return {order, onwards};
}

}  // namespace

bool leads_back(const Graph& graph, const std::vector<EdgeId>& into, NodeId node) {
  return ancestors_of(graph, into, node).second.contains(node);
}

std::optional<Keeper> name_keeper(const HeapWalk& walk, const std::vector<EdgeId>& into,
                                  const Holder& holder) {
  constexpr size_t kLongestPath = 32;
  const Tree& tree = holder.tree;
  const Graph& graph = walk.graph;
  const NodeId root = tree.trunk[0];
  const NodeId id = tree.trunk[holder.index];
  const Node& node = graph.nodes[id];
  Keeper keeper;
  size_t next = 1;
  if (graph.nodes[root].kind == NodeKind::data) {
    const auto variable = name_variable(walk, tree, node.is_managed() ? 2 : tree.trunk.size());
    if (!variable) return std::nullopt;
    keeper = *variable;
    next = 2;
  } else {
    std::tie(keeper.path, next) = start_of_path(walk, into, tree, holder.index);
  }
  if (holder.index > kLongestPath || keeper.path.front().empty()) return std::nullopt;
  for (; next <= holder.index; ++next) {
    Edge edge = edge_on_trunk(graph, tree, next);
    // The key is left out, since the holders that are alike have different keys.
    if (edge.kind == EdgeKind::value && holder.alike.size() > 1) edge.label = 0;
    std::string step = name_of_step(graph, edge);
    if (!step.empty()) keeper.path.push_back(std::move(step));
  }
  keeper.certain = holder.is_certain;
  keeper.copies = std::max<int64_t>(std::ssize(holder.alike), 1);
  if (!node.is_managed()) return keeper;
  keeper.type = node.kind == NodeKind::globals ? "dict" : graph.type_of(id);
  // Some of Java's and Scala's collections do not store their length.
  if ((node.kind == NodeKind::container || node.kind == NodeKind::globals) && node.size != 0)
    keeper.length = node.size;
  if (const auto facts = walk.containers.find(id);
      facts != walk.containers.end() && facts->second.bound != 0)
    keeper.bound = facts->second.bound;
  return keeper;
}

std::vector<std::string> name_cycle(const Graph& graph, const std::vector<EdgeId>& into,
                                    NodeId node) {
  constexpr size_t kMostTries = 32;
  const std::vector<EdgeId> near = ancestors_of(graph, into, node).first;
  for (const EdgeId edge : std::span(near).first(std::min(near.size(), kMostTries))) {
    const NodeId start = graph.edges[edge].from;
    const auto onwards = graph.nodes[start].is_managed() ? ancestors_of(graph, into, start).second
                                                         : std::unordered_map<NodeId, EdgeId>();
    if (!onwards.contains(start)) continue;
    std::vector<std::string> path = {graph.type_of(start)};
    for (NodeId at = start;;) {
      const Edge& step = graph.edges[onwards.at(at)];
      if (std::string name = name_of_step(graph, step); !name.empty())
        path.push_back(std::move(name));
      at = step.to;
      if (at == start) return path;
    }
  }
  return {};
}

}  // namespace leakline
