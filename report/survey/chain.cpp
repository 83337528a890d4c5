#include "report/survey/chain.h"

#include <algorithm>

#include "report/survey/trend.h"

namespace leakline {
namespace {

// From the node back to its root.
std::vector<NodeId> trail_of(const HeapWalk& walk, NodeId node) {
  std::vector<NodeId> nodes;
  for (; walk.trails[node].edge != kNowhere; node = walk.graph.edges[walk.trails[node].edge].from)
    nodes.push_back(node);
  return nodes;
}

}  // namespace

bool Chain::is_due() { return readings_to_skip_-- <= 0; }

bool Chain::has_grown() const {
  constexpr int kFewestGainsOfChain = 4;
  const Trend trend = trend_of(gained);
  return trend.has_risen && trend.gains >= kFewestGainsOfChain;
}

// Learns the types of the chain's links. They are the types that repeat along the path from the
// head that has the most repeats.
void Chain::learn_links(const Readers& readers, Names& names, const std::vector<Node>& heads) {
  constexpr uint64_t kMostSteps = 50'000;
  constexpr uint32_t kLastTurn = 200;
  constexpr int kFewestRepeats = 3;
  HeapWalk walk(readers, names, {},
                {.steps = kMostSteps, .last_turn = kLastTurn, .takes_everything = true});
  for (const Node& head : heads) walk.start_at(head, cost::kUsersRoot);
  walk.run();
  std::pair<ptrdiff_t, NodeId> best;
  for (NodeId id = 0; id < walk.graph.nodes.size(); ++id) {
    const NameId type = walk.graph.nodes[id].type;
    const auto is_alike = [&](NodeId other) { return walk.graph.nodes[other].type == type; };
    if (type != 0) best = std::max(best, {std::ranges::count_if(trail_of(walk, id), is_alike), id});
  }
  link_types_.clear();
  link = {};
  std::map<NameId, int> counts;
  for (const NodeId id : trail_of(walk, best.second)) {
    const NameId type = walk.graph.nodes[id].type;
    if (type != 0 && ++counts[type] == kFewestRepeats) link_types_.insert(type);
  }
  const auto links = std::ranges::count_if(
      walk.graph.nodes, [&](const Node& node) { return link_types_.contains(node.type); });
  if (links != 0)
    link.add(contents_of(walk, [](const Node& /*node*/, const Trail& /*trail*/) { return true; }),
             1 / static_cast<double>(links));
}

int Chain::links_up_to(const HeapWalk& walk, NodeId node) const {
  return static_cast<int>(std::ranges::count_if(trail_of(walk, node), [&](NodeId id) {
    return link_types_.contains(walk.graph.nodes[id].type);
  }));
}

// Measures how far the links that were marked at the last reading have moved from the head. An
// autograd graph that each training step builds anew shows no gain: it has no marked link, or has
// one at about its old place since addresses are reused.
void Chain::measure(const Readers& readers, Names& names, const std::vector<Node>& heads,
                    double seconds) {
  constexpr size_t kMarks = 4;
  constexpr uint64_t kMostSteps = 1'000'000;
  constexpr uint8_t kDepthOfHead = 4;
  // The largest block that may lie between two links, such as the array of a node's edges.
  constexpr uint32_t kLargestJoint = 256;
  readings_to_skip_ = ++pause_;
  // Stale pointers may have misled the first attempt.
  if (gained.empty() || gained.back().value <= 0) learn_links(readers, names, heads);
  if (link_types_.empty()) return;
  std::vector<Address> nearest;
  auto mark = marks_.end();
  const auto stops_at = [&](const Node& node, const Trail& trail) {
    if (nearest.size() == kMarks && (mark != marks_.end() || marks_.empty())) return true;
    if (!link_types_.contains(node.type))
      return trail.depth > kDepthOfHead && (node.type != 0 || node.size > kLargestJoint);
    if (nearest.size() < kMarks) nearest.push_back(node.address);
    if (mark == marks_.end()) mark = marks_.find({node.address, node.type});
    return false;
  };
  HeapWalk walk(readers, names, {}, {.bytes = 32 << 20, .steps = kMostSteps, .stops_at = stops_at});
  for (const Node& head : heads) walk.start_at(head, cost::kUsersRoot);
  walk.run();
  // The job may have replaced the head as we read it.
  if (nearest.size() < kMarks) return;
  const int more = mark == marks_.end()
                       ? 0
                       : links_up_to(walk, walk.graph.find(mark->first.first)) - mark->second;
  if (more > 0 || gained.empty()) readings_to_skip_ = pause_ = 0;
  gained.push_back({seconds, mark == marks_.end() ? 0 : gained.back().value + more});
  marks_.clear();
  for (const Address address : nearest) {
    const NodeId id = walk.graph.find(address);
    marks_[{address, walk.graph.nodes[id].type}] = links_up_to(walk, id);
  }
}

}  // namespace leakline
