#include "report/keepers/hints.h"

namespace leakline {
namespace {

// Whether the dict's first key is a tuple that starts with an instance of the class.
bool is_keyed_on(const Graph& graph, NodeId dict, NodeId type) {
  const Node& node = graph.nodes[dict];
  for (EdgeId edge = node.first_edge; edge < node.first_edge + node.edge_count; ++edge) {
    if (graph.edges[edge].kind != EdgeKind::key) continue;
    const Node& key = graph.nodes[graph.edges[edge].to];
    return key.edge_count != 0 &&
           graph.type_of(type) == "class " + graph.type_of(graph.edges[key.first_edge].to);
  }
  return false;
}

}  // namespace

std::optional<Hint> hint_of(const Graph& graph, const Holder& holder) {
  if (holder.index == 0) return std::nullopt;
  const Tree& tree = holder.tree;
  const Edge& last = edge_on_trunk(graph, tree, holder.index);
  const std::string name = last.kind == EdgeKind::attribute || last.kind == EdgeKind::variable
                               ? graph.name(last.label)
                               : "";
  const auto by_name = find_hint([&](const HintRow& row) {
    return !name.empty() && std::ranges::count(row.holders, name) != 0 &&
           (row.owner.empty() || row.owner == graph.type_of(last.from));
  });
  if (by_name) return by_name;
  if (name == "(its cache)" && holder.index >= 2 &&
      is_keyed_on(graph, holder.node(), tree.trunk[holder.index - 2]))
    return Hint::cache_keyed_on_self;
  for (size_t index = holder.index + 1; index < tree.trunk.size(); ++index) {
    if (const auto hint = hint_in(graph, edge_on_trunk(graph, tree, index))) return hint;
  }
  return std::nullopt;
}

std::optional<Hint> hint_in(const Graph& graph, const Edge& step) {
  const std::string& type = graph.type_of(step.to);
  if (type == "traceback") return Hint::traceback;
  if (type.starts_with("torch::autograd::") && type.find("Backward") != std::string::npos)
    return Hint::autograd_graph;
  if (step.kind == EdgeKind::whole_base) return Hint::view_pins_base;
  return std::nullopt;
}

}  // namespace leakline
