#include "report/keepers/library_state.h"

namespace leakline {

std::string file_of_library_state(const HeapWalk& walk, const Holder& holder,
                                  PythonDefinitions& definitions) {
  const std::vector<NodeId>& trunk = holder.tree.trunk;
  const Graph& graph = walk.graph;
  const Scope& root = *walk.scope_of(trunk.front());
  if (graph.nodes[trunk.front()].kind == NodeKind::frame || holder.index == 0) return "";
  std::string file = root.file;
  if (root.is_users) {
    // `from library import Thing` gives the user a variable for a class or a cached function, whose
    // insides are the library's all the same.
    const std::string& type = graph.type_of(trunk[1]);
    if (!type.starts_with("class ") && type != "functools._lru_cache_wrapper") return "";
    file = definitions.file_of(graph.nodes[trunk[1]].address);
  }
  for (size_t index = 1; index <= holder.index; ++index) {
    const Node& node = graph.nodes[trunk[index]];
    if (walk.scope_of(trunk[index]) != nullptr ||
        (node.is_managed() && definitions.is_users(definitions.file_of(node.address))))
      return "";
  }
  return file;
}

std::string type_of_items(const HeapWalk& walk, const Holder& holder,
                          PythonDefinitions& definitions) {
  std::string type;
  for (const NodeId id : std::span(holder.tree.trunk).subspan(holder.index + 1)) {
    const Node& node = walk.graph.nodes[id];
    if (!node.is_managed()) break;
    const std::string name = definitions.name_of_type(definitions.type_of(node.address));
    const bool is_container =
        node.kind == NodeKind::container || name == "tuple" || name == "functools._lru_list_elem";
    if (type.empty() || !is_container) type = name;
    if (!is_container) break;
  }
  return type;
}

std::set<std::string> files_of_collected_types(const HeapWalk& walk, const Routes& routes,
                                               PythonDefinitions& definitions) {
  constexpr uint32_t kMostItems = 16;
  constexpr int kDepth = 3;
  const Graph& graph = walk.graph;
  const auto is_under_users_root = [&](NodeId id) {
    if (routes.cost[id] == kNowhere) return false;
    while (routes.last_edge[id] != kNowhere) id = graph.edges[routes.last_edge[id]].from;
    return walk.scope_of(id) != nullptr && walk.scope_of(id)->is_users;
  };
  std::set<std::string> files;
  const std::function<void(NodeId, int)> add = [&](NodeId id, int depth) {
    const Node& node = graph.nodes[id];
    if (!node.is_managed() || graph.type_of(id).starts_with("class ")) return;
    files.insert(definitions.file_of_type(definitions.type_of(node.address)));
    for (uint32_t edge = 0; depth > 0 && edge < std::min(node.edge_count, kMostItems); ++edge)
      add(graph.edges[node.first_edge + node.edge_count - 1 - edge].to, depth - 1);
  };
  for (const auto& [id, container] : walk.containers) {
    const Node& node = graph.nodes[id];
    if (!container.is_weak && is_under_users_root(id) && walk.reader_of(node).has_grown(node))
      add(id, kDepth);
  }
  files.erase("");
  return files;
}

}  // namespace leakline
