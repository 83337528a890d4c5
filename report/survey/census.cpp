#include "report/survey/census.h"

#include <algorithm>

#include "interpose/format/hash.h"
#include "report/keepers/hints.h"
#include "report/keepers/naming.h"

namespace leakline {
namespace {

constexpr uint8_t kMostSteps = 24;
// A tensor's storage is two native steps from it, and its second node of the autograd graph five.
constexpr uint8_t kMostNativeSteps = 6;
constexpr uint32_t kBreadth = 4096;
constexpr uint64_t kSmallestBuffer = 64 << 10;

bool is_too_deep(const Trail& trail) {
  return trail.depth >= kMostSteps || trail.native_depth >= kMostNativeSteps;
}

// The libraries' globals lead to all of their native bindings. Those are worth searching only for a
// known target, and a census has none.
bool is_not_read(const Node& node, const Trail& trail) {
  const uint32_t turn_of_owner = trail.turn - trail.native_depth * cost::kScanned;
  return is_too_deep(trail) || (node.kind == NodeKind::block && turn_of_owner >= kTurnOfLibraries);
}

}  // namespace

Census::Census(const Readers& readers, Names& names, bool is_whole, double cpu_seconds,
               size_t most_bytes)
    : walk(readers, names, {},
           {.cpu_seconds = cpu_seconds,
            .bytes = most_bytes,
            .last_turn = is_whole ? kNowhere : kTurnOfLibraries - 1,
            .breadth = kBreadth,
            .stops_at = is_not_read}) {}

void Census::take() {
  walk.run();
  paths_.resize(walk.graph.nodes.size());
  for (NodeId id = 0; id < walk.graph.nodes.size(); ++id) {
    const Node& node = walk.graph.nodes[id];
    // The walk saw only some of the nodes of the turn at which it stopped, so all are skipped.
    if (walk.trails[id].turn >= walk.turn_reached()) continue;
    if (node.kind == NodeKind::container && !walk.is_weak(id))
      holders.push_back({id, path_of(id), static_cast<double>(node.size), walk.stands_for(id)});
    if (const auto data = node.kind == NodeKind::handle ? walk.data.find(id) : walk.data.end();
        data != walk.data.end() && data->second.bytes >= kSmallestBuffer) {
      const NodeId owner = owner_of(id);
      holders.push_back({owner, path_of(owner), static_cast<double>(data->second.bytes),
                         walk.stands_for(id), data->second.kind, true});
    }
    if (const NodeId head = is_too_deep(walk.trails[id]) ? head_of_chain(id) : kNowhere;
        head != kNowhere)
      heads_of_chains.push_back(head);
  }
  std::ranges::sort(heads_of_chains, {},
                    [&](NodeId id) { return std::pair(walk.trails[id].turn, id); });
  heads_of_chains.erase(std::unique(heads_of_chains.begin(), heads_of_chains.end()),
                        heads_of_chains.end());
}

NodeId Census::above(NodeId node) const {
  const EdgeId edge = walk.trails[node].edge;
  return edge == kNowhere || walk.graph.nodes[node].is_root() ? kNowhere
                                                              : walk.graph.edges[edge].from;
}

std::vector<NodeId> Census::ancestors_of(NodeId node) const {
  std::vector<NodeId> ancestors;
  while ((node = above(node)) != kNowhere) ancestors.push_back(node);
  std::ranges::reverse(ancestors);
  return ancestors;
}

NodeId Census::owner_of(NodeId block) const {
  while (!walk.graph.nodes[block].is_managed() && above(block) != kNowhere) block = above(block);
  return block;
}

// A chain of the runtime's objects starts at the step that is then repeated.
NodeId Census::head_of_chain(NodeId end) const {
  constexpr size_t kFewestLinks = 6;
  if (walk.trails[end].native_depth >= kMostNativeSteps) {
    const NodeId owner = owner_of(end);
    return walk.graph.nodes[owner].kind == NodeKind::object ? owner : kNowhere;
  }
  std::map<std::pair<NameId, uint32_t>, std::vector<NodeId>> links;
  for (const NodeId id : ancestors_of(end)) {
    const NodeId from = above(id);
    if (from == kNowhere || walk.graph.nodes[from].kind != NodeKind::object) continue;
    auto& sources =
        links[{walk.graph.nodes[from].type, walk.graph.edges[walk.trails[id].edge].label}];
    sources.push_back(from);
    if (sources.size() >= kFewestLinks) return sources.front();
  }
  return kNowhere;
}

// A path's key starts anew at each function, so that a variable has the same key in every thread
// and task.
PathKey Census::path_of(NodeId node) {
  if (paths_[node] != 0) return paths_[node];
  const NodeId from = above(node);
  const std::hash<std::string> hash;
  if (const Scope* scope =
          walk.graph.nodes[node].kind == NodeKind::container ? nullptr : walk.scope_of(node))
    return paths_[node] = hash_of(hash(scope->file),
                                  hash(scope->function.empty() ? scope->name : scope->function));
  if (from == kNowhere) return paths_[node] = hash_of(walk.graph.nodes[node].address);
  const Edge& edge = walk.graph.edges[walk.trails[node].edge];
  return paths_[node] = mix(path_of(from), static_cast<uint64_t>(edge.kind), edge.label,
                            walk.graph.nodes[node].type);
}

std::optional<Naming> Census::name(NodeId node) {
  if (into_.empty()) into_ = walk.graph.edges_into();
  Holder holder = {.tree = {.trunk = ancestors_of(node)}, .alike = {node}};
  holder.index = holder.tree.trunk.size();
  holder.tree.trunk.push_back(node);
  for (const NodeId id : holder.tree.trunk) holder.tree.branches[id].edge = walk.trails[id].edge;
  const auto keeper = name_keeper(walk, into_, holder);
  if (!keeper) return std::nullopt;
  return Naming{*keeper, hint_of(walk.graph, holder)};
}

}  // namespace leakline
