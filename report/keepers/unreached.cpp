#include "report/keepers/unreached.h"

#include "report/keepers/naming.h"
#include "report/keepers/python/owners.h"

namespace leakline {

// Whether a root really leads to the node. Two sorts of edge do not count: a pointer into an
// object, since a reference points to its start, and a number in a binary's variables that falls
// inside a large block, which happens by chance.
bool UnreachedTargets::is_reached(NodeId node) const {
  return node != kNowhere && routes_.cost[node] != kNowhere &&
         std::ranges::any_of(walk_.graph.sources_of(node, into_), [&](EdgeId id) {
           const Edge& edge = walk_.graph.edges[id];
           return edge.cost != cost::kInsideObject &&
                  (edge.cost != cost::kInterior ||
                   walk_.graph.nodes[edge.from].kind != NodeKind::data);
         });
}

// The collector finds a cycle through an extension's object only if that type's tp_traverse reports
// the field. So such a cycle, if it is never freed, is that type's fault.
UnreachedTargets::Structure UnreachedTargets::climb(NodeId node, std::set<Address>& types) {
  constexpr size_t kMostAncestors = 256;
  const Graph& graph = walk_.graph;
  std::vector<NodeId> order = {node};
  std::set<NodeId> seen = {node};
  std::optional<NodeId> top;
  std::vector<NodeId> extensions;
  for (size_t done = 0; done < order.size() && done < kMostAncestors; ++done) {
    const Node& each = graph.nodes[order[done]];
    if (each.is_managed()) types.insert(definitions_.type_of(each.address));
    const std::span<const EdgeId> sources = graph.sources_of(order[done], into_);
    if (sources.empty() && !top) top = order[done];
    for (const EdgeId id : sources) {
      const Edge& edge = graph.edges[id];
      if (seen.insert(edge.from).second) order.push_back(edge.from);
      if (edge.kind == EdgeKind::field && graph.nodes[edge.from].kind == NodeKind::object &&
          definitions_.file_of(graph.nodes[edge.from].address).ends_with(".so"))
        extensions.push_back(edge.from);
    }
  }
  if (top) return {graph.nodes[*top].address};
  const auto on_cycle =
      std::ranges::find_if(extensions, [&](NodeId each) { return leads_back(graph, into_, each); });
  if (on_cycle == extensions.end()) return {.is_cycle = true};
  return {graph.nodes[*on_cycle].address, true, true};
}

// The collector does not list the objects of an extension's type that lacks tp_traverse. Such an
// object may be the one that is leaked, and may hold the objects that seem to be unreferenced.
std::optional<Address> UnreachedTargets::type_of_native_owners(std::vector<Address> tops) {
  constexpr size_t kEnough = 32;
  std::ranges::sort(tops);
  tops.erase(std::unique(tops.begin(), tops.end()), tops.end());
  std::map<Address, size_t> counts;
  for (const auto& [top, owner] : find_owners(memory_, reader_, tops)) {
    const Address type = definitions_.type_of(owner);
    if (owner != top && definitions_.file_of_type(type).ends_with(".so") &&
        ++counts[type] >= std::clamp<size_t>(tops.size() / 2, 4, kEnough))
      return type;
  }
  return std::nullopt;
}

std::set<Address> UnreachedTargets::explain(std::span<const Target> targets,
                                            const std::function<bool(const Target&)>& lasts,
                                            Sighting& sighting) {
  constexpr size_t kFewestTargets = 8;
  constexpr size_t kManyOwners = 64;
  std::vector<Address> blocks;
  double whole = 0;
  for (const Target& target : targets) {
    whole += target.weight;
    if (target.form == Target::Form::block && !is_reached(target.node) &&
        (target.node == kNowhere || routes_.cost[target.node] != kNowhere))
      blocks.push_back(target.begin);
  }
  const std::map<Address, Address> owners = blocks.size() < kFewestTargets
                                                ? std::map<Address, Address>()
                                                : find_owners(memory_, reader_, blocks);
  std::set<Address> types;
  std::vector<std::pair<const Target*, Structure>> structures;
  for (const Target& target : targets) {
    if (is_reached(target.node)) continue;
    Structure& structure = structures.emplace_back(&target, Structure{}).second;
    if (target.node != kNowhere && routes_.cost[target.node] == kNowhere) {
      structure = climb(target.node, types);
    } else if (target.form == Target::Form::block) {
      const auto owner = owners.find(target.begin);
      structure.top = reader_.object_in({target.begin, target.end - target.begin})
                          .value_or(owner == owners.end() ? 0 : owner->second);
    }
  }
  double unreferenced = 0;
  double in_cycles = 0;
  double in_hidden_cycles = 0;
  const Target* example = nullptr;
  std::map<Address, double> votes;  // by the type of the structure's top
  std::vector<Address> tops;
  for (const auto& [its, structure] : structures) {
    const Target& target = *its;
    if (structure.is_cycle) in_cycles += target.weight;
    if (structure.is_cycle && (example == nullptr || target.weight > example->weight))
      example = &target;
    if (!lasts(target)) continue;
    unreferenced += structure.is_cycle ? 0 : target.weight;
    in_hidden_cycles += structure.is_hidden_cycle ? target.weight : 0;
    if (reader_.python.type_of(structure.top) == nullptr) continue;
    votes[definitions_.type_of(structure.top)] += target.weight;
    if (!structure.is_cycle) tops.push_back(structure.top);
  }
  if (example != nullptr && in_cycles >= whole / 2)
    sighting.cycle = name_cycle(walk_.graph, into_, example->node);
  if (targets.size() < kFewestTargets) return {};
  sighting.is_unreferenced = unreferenced >= 0.9 * whole;
  sighting.is_in_hidden_cycle = in_hidden_cycles >= 0.8 * whole;
  const auto first = std::ranges::max_element(votes, {}, &std::pair<const Address, double>::second);
  // The search for owners stops early, so those that it has found stand for the rest.
  const bool has_type =
      first != votes.end() && (first->second >= whole / 3 || owners.size() >= kManyOwners);
  if (!has_type || (!sighting.is_unreferenced && !sighting.is_in_hidden_cycle)) return {};
  const Address type = type_of_native_owners(std::move(tops)).value_or(first->first);
  sighting.type = definitions_.name_of_type(type);
  sighting.type_file = definitions_.file_of_type(type);
  types.insert({first->first, type});
  return types;
}

}  // namespace leakline
