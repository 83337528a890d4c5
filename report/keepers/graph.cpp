#include "report/keepers/graph.h"

#include <algorithm>
#include <numeric>

#include "interpose/format/hash.h"

namespace leakline {

NameId Names::intern(const std::string& name) {
  constexpr size_t kMostNames = 1 << 18;
  if (const auto known = ids_.find(name); known != ids_.end()) return known->second;
  if (names_.size() >= kMostNames) return 0;
  const NameId id = names_.size();
  return ids_[names_.emplace_back(name)] = id;
}

size_t Graph::slot_of(Address address) const {
  for (size_t at = hash_of(address);; ++at) {
    const size_t slot = at & (index_.size() - 1);
    if (index_[slot] == kNowhere || nodes[index_[slot]].address == address) return slot;
  }
}

NodeId Graph::find(Address address) const { return index_[slot_of(address)]; }

NodeId Graph::add(const Node& node) {
  if (2 * nodes.size() >= index_.size()) {
    index_.assign(2 * index_.size(), kNowhere);
    for (NodeId id = 0; id < nodes.size(); ++id) index_[slot_of(nodes[id].address)] = id;
  }
  NodeId& id = index_[slot_of(node.address)];
  if (id != kNowhere) return id;
  nodes.push_back(node);
  return id = nodes.size() - 1;
}

Routes Graph::routes(const std::set<NodeId>& barred) const {
  Routes routes{std::vector(nodes.size(), kNowhere), std::vector(nodes.size(), kNowhere)};
  Frontier frontier;
  for (NodeId id = 0; id < nodes.size(); ++id) {
    if (nodes[id].is_root()) frontier.push(id, routes.cost[id] = nodes[id].root_cost);
  }
  while (const auto id = frontier.pop()) {
    if (routes.cost[*id] != frontier.cost() || barred.contains(*id)) continue;
    const Node& node = nodes[*id];
    for (EdgeId edge = node.first_edge; edge < node.first_edge + node.edge_count; ++edge) {
      const NodeId to = edges[edge].to;
      const uint32_t total = frontier.cost() + edges[edge].cost;
      // A path that starts at a root reads better than one through it.
      if (total > routes.cost[to] || nodes[to].is_root()) continue;
      if (total == routes.cost[to]) {
        // Between paths of equal cost, an edge from a runtime's object is surer than a scanned
        // word.
        if (node.is_managed() && !nodes[edges[routes.last_edge[to]].from].is_managed())
          routes.last_edge[to] = edge;
        continue;
      }
      routes.last_edge[to] = edge;
      frontier.push(to, routes.cost[to] = total);
    }
  }
  for (const NodeId id : barred) routes.cost[id] = kNowhere;
  return routes;
}

std::vector<EdgeId> Graph::edges_into() const {
  std::vector<uint32_t> places(nodes.size() + 1);
  for (const Edge& edge : edges) ++places[edge.to + 1];
  std::partial_sum(places.begin(), places.end(), places.begin());
  std::vector<EdgeId> into(edges.size());
  for (EdgeId edge = 0; edge < edges.size(); ++edge) into[places[edges[edge].to]++] = edge;
  return into;
}

std::span<const EdgeId> Graph::sources_of(NodeId node, const std::vector<EdgeId>& into) const {
  const auto end_of = [&](EdgeId edge) { return edges[edge].to; };
  return {std::ranges::lower_bound(into, node, {}, end_of),
          std::ranges::upper_bound(into, node, {}, end_of)};
}

void Frontier::push(NodeId node, uint32_t at_cost) {
  by_cost_[std::max(at_cost, cost_) % by_cost_.size()].push_back(node);
  ++size_;
}

std::optional<NodeId> Frontier::pop() {
  if (size_ == 0) return std::nullopt;
  while (by_cost_[cost_ % by_cost_.size()].empty()) ++cost_;
  std::deque<NodeId>& cheapest = by_cost_[cost_ % by_cost_.size()];
  const NodeId node = cheapest.front();
  cheapest.pop_front();
  --size_;
  return node;
}

}  // namespace leakline
