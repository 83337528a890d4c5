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
  switch (edge.way) {
    case Way::variable:
      return graph.name(edge.label);
    case Way::attribute:
      return graph.type_of(edge.from) == "cell" || graph.name(edge.label) == "gi_frame" ||
                     graph.name(edge.label) == "cr_frame"
                 ? ""
                 : '.' + graph.name(edge.label);
    case Way::item:
    case Way::value:
      return "[…]";
    case Way::key:
      return "(a key)";
    case Way::field:
      if (graph.type_of(edge.from) == "cell" || type.empty() ||
          (from.is_python() && to.sort == Sort::container))
        return "";
      return '(' + type.substr(0, type.find('<')) + ')';
    default:
      return "";
  }
}

const Edge& edge_on_trunk(const Graph& graph, const Tree& tree, size_t index) {
  return graph.edges[tree.branches.at(tree.trunk[index]).edge];
}

std::optional<Keeper> name_variable(const Walk& walk, const Tree& tree, size_t end) {
  const NativeRoot& root = walk.native_roots.at(tree.trunk[0]);
  const uint64_t place = root.extent.begin - root.base + edge_on_trunk(walk.graph, tree, 1).label;
  // Only as far as one path leads to nearly all the targets. The last step may lead to half, since
  // a list has two ends.
  const auto share_at = [&](size_t index) {
    return tree.branches.at(tree.trunk[index]).weight / tree.weight;
  };
  std::vector<uint64_t> offsets;
  for (size_t index = 2; index < end && share_at(index - 1) >= 0.85 * share_at(1) &&
                         share_at(index) >= 0.4 * share_at(1);
       ++index)
    offsets.push_back(edge_on_trunk(walk.graph, tree, index).label);
  auto variable = find_variable(root.binary, place, offsets);
  if (!variable) return std::nullopt;
  variable->path.insert(variable->path.begin(), "binary " + std::string(file_name(root.binary)));
  return Keeper{std::move(variable->path), std::move(variable->type)};
}

// Whether the dict's first key is a tuple that starts with an instance of the class.
bool is_keyed_on(const Graph& graph, NodeId dict, NodeId type) {
  const Node& node = graph.nodes[dict];
  for (EdgeId edge = node.first_edge; edge < node.first_edge + node.edge_count; ++edge) {
    if (graph.edges[edge].way != Way::key) continue;
    const Node& key = graph.nodes[graph.edges[edge].to];
    return key.edge_count != 0 &&
           graph.type_of(type) == "class " + graph.type_of(graph.edges[key.first_edge].to);
  }
  return false;
}

std::string name_of_root(const Graph& graph, NodeId root) {
  return (graph.nodes[root].sort == Sort::globals ? "module " : "") + graph.type_of(root);
}

// The path's start, and the index of the step that follows it. A way round through a library's
// insides is left out where a coroutine of the user's, or a module's own global, is nearer.
std::pair<std::vector<std::string>, size_t> start_of_path(const Walk& walk,
                                                          const std::vector<EdgeId>& into,
                                                          const Tree& tree, size_t end) {
  constexpr size_t kLongestWayRound = 4;
  const Graph& graph = walk.graph;
  const bool is_users = graph.nodes[tree.trunk[0]].root_cost < cost::kLibrarysRoot;
  for (size_t index = end; index > 0; --index) {
    const auto frame = walk.suspended_frames.find(tree.trunk[index]);
    if (!is_users && index < end && frame != walk.suspended_frames.end())
      return {{frame->second}, index + 1};
  }
  for (size_t index = end; index > 0 && !is_users; --index) {
    for (const EdgeId id : graph.sources_of(tree.trunk[index], into)) {
      const Edge& edge = graph.edges[id];
      const auto frame = walk.suspended_frames.find(edge.from);
      if (edge.way == Way::variable && frame != walk.suspended_frames.end())
        return {{frame->second, graph.name(edge.label)}, index + 1};
    }
  }
  for (size_t index = end; index > kLongestWayRound; --index) {
    for (const EdgeId id : graph.sources_of(tree.trunk[index], into)) {
      const Edge& edge = graph.edges[id];
      if (edge.way == Way::variable && graph.nodes[edge.from].sort == Sort::globals)
        return {{name_of_root(graph, edge.from), graph.name(edge.label)}, index + 1};
    }
  }
  return {{name_of_root(graph, tree.trunk[0])}, 1};
}

}  // namespace

std::optional<Keeper> name_keeper(const Walk& walk, const std::vector<EdgeId>& into,
                                  const Tree& tree, const Holder& holder) {
  constexpr size_t kLongestPath = 32;
  const Graph& graph = walk.graph;
  const NodeId root = tree.trunk[0];
  const NodeId id = tree.trunk[holder.index];
  const Node& node = graph.nodes[id];
  Keeper keeper;
  size_t next = 1;
  if (graph.nodes[root].sort == Sort::data) {
    const auto variable = name_variable(walk, tree, node.is_python() ? 2 : tree.trunk.size());
    if (!variable) return std::nullopt;
    keeper = *variable;
    next = 2;
  } else {
    std::tie(keeper.path, next) = start_of_path(walk, into, tree, holder.index);
  }
  if (holder.index > kLongestPath || keeper.path.front().empty()) return std::nullopt;
  for (; next <= holder.index; ++next) {
    std::string step = name_of_step(graph, edge_on_trunk(graph, tree, next));
    if (!step.empty()) keeper.path.push_back(std::move(step));
  }
  keeper.certain = holder.is_certain;
  if (!node.is_python()) return keeper;
  keeper.type = node.sort == Sort::globals ? "dict" : graph.type_of(id);
  if (node.sort == Sort::container || node.sort == Sort::globals) keeper.length = node.size;
  if (const auto facts = walk.containers.find(id);
      facts != walk.containers.end() && facts->second.bound != 0)
    keeper.bound = facts->second.bound;
  return keeper;
}

std::optional<Hint> hint_of(const Graph& graph, const Tree& tree, const Holder& holder) {
  if (holder.index == 0) return std::nullopt;
  const Edge& last = edge_on_trunk(graph, tree, holder.index);
  const std::string name =
      last.way == Way::attribute || last.way == Way::variable ? graph.name(last.label) : "";
  if (name == "_forward_hooks" || name == "_forward_pre_hooks") return Hint::forward_hook;
  if (name == "(its cache)" && holder.index >= 2 &&
      is_keyed_on(graph, tree.trunk[holder.index], tree.trunk[holder.index - 2]))
    return Hint::cache_keyed_on_self;
  if (name == "figs" && graph.type_of(last.from) == "class Gcf") return Hint::open_figure;
  for (size_t index = holder.index + 1; index < tree.trunk.size(); ++index) {
    const Edge& edge = edge_on_trunk(graph, tree, index);
    const std::string& type = graph.type_of(edge.to);
    if (type == "traceback") return Hint::traceback;
    if (type.starts_with("torch::autograd::") && type.find("Backward") != std::string::npos)
      return Hint::autograd_graph;
    if (edge.way == Way::whole_base) return Hint::view_pins_base;
  }
  return std::nullopt;
}

std::vector<std::string> name_cycle(const Graph& graph, const std::vector<EdgeId>& into,
                                    NodeId node) {
  constexpr size_t kMostNodes = 2000;
  // Goes backwards, breadth first. For each node it gives the edge that leads towards `start`.
  const auto ancestors_of = [&](NodeId start) {
    std::vector<EdgeId> order;
    std::unordered_map<NodeId, EdgeId> onwards;
    for (size_t done = 0; done <= order.size() && order.size() < kMostNodes; ++done) {
      for (const EdgeId edge :
           graph.sources_of(done == 0 ? start : graph.edges[order[done - 1]].from, into)) {
        if (onwards.try_emplace(graph.edges[edge].from, edge).second) order.push_back(edge);
      }
    }
    return std::pair(order, onwards);
  };
  constexpr size_t kMostTries = 32;
  const std::vector<EdgeId> near = ancestors_of(node).first;
  for (const EdgeId edge : std::span(near).first(std::min(near.size(), kMostTries))) {
    const NodeId start = graph.edges[edge].from;
    const auto onwards = graph.nodes[start].is_python() ? ancestors_of(start).second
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
