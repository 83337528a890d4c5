#include "report/keepers/holder.h"

#include <algorithm>
#include <numeric>

namespace leakline {
namespace {

// The least shares of a line's targets: for one of several holders, for all of them together, and
// for a holder that is certain.
constexpr double kLeastShare = 0.2;
constexpr double kProbableShare = 0.4;
constexpr double kCertainShare = 0.85;
constexpr uint32_t kFewestChildren = 3;

class Chooser {
 public:
  Chooser(const HeapWalk& walk, const Tree& tree, std::span<const Target> targets)
      : walk_(walk),
        graph_(walk.graph),
        tree_(tree),
        targets_(targets),
        whole_(std::transform_reduce(targets.begin(), targets.end(), 0.0, std::plus(),
                                     [](const Target& target) { return target.weight; })) {
    // A walk that was cut short has seen a part of a long container, which stands for the rest.
    constexpr size_t kEnoughToJudge = 32;
    if (walk.is_cut_short && tree.branches.size() >= kEnoughToJudge)
      whole_ = std::min(whole_, 2 * tree.weight);
  }

  std::optional<Holder> choose() const {
    const size_t end = end_of_managed();
    std::optional<Holder> widest;
    for (size_t index = 0; index < end; ++index) {
      if (node_at(index).kind != NodeKind::container && node_at(index).kind != NodeKind::globals)
        continue;
      if (walk_.is_weak(tree_.trunk[index])) continue;
      Holder holder = holder_at(index);
      const bool is_wide = branch_at(index).children >= kFewestChildren || holds_its_buffer(index);
      if (holder.share < kLeastShare || (!is_wide && holder.alike.size() < kFewestChildren))
        continue;
      if (walk_.reader_of(node_at(index)).has_grown(node_at(index))) {
        holder.has_grown = true;
        holder.is_certain = !is_full(index) && !is_bounded_and_shared(holder);
        return holder;
      }
      if (node_at(index).kind == NodeKind::container && is_wide && holder.share >= kProbableShare &&
          (!widest || branch_at(index).children > branch_at(widest->index).children))
        widest = std::move(holder);
    }
    if (!widest) return end == 0 ? native_holder() : last_object(end);
    // No container on the trunk has grown. If the widest is at its maximum length, it is not what
    // leaks. It is certain only if no single item has much of the weight, since the leak could then
    // be inside that item.
    if (is_full(widest->index)) return std::nullopt;
    widest->is_certain =
        widest->share >= kCertainShare && branch_at(widest->index).children >= 8 &&
        4 * branch_at(widest->index + 1).weight <= branch_at(widest->index).weight &&
        is_only_way(*widest);
    return widest;
  }

 private:
  [[nodiscard]] const Node& node_at(size_t index) const { return graph_.nodes[tree_.trunk[index]]; }
  [[nodiscard]] const Branch& branch_at(size_t index) const {
    return tree_.branches.at(tree_.trunk[index]);
  }
  [[nodiscard]] const Edge& edge_to(size_t index) const {
    return graph_.edges[branch_at(index).edge];
  }

  // Whether the same steps lead to both, from one object or from two runs of one function.
  [[nodiscard]] bool are_alike(NodeId one, NodeId other) const {
    constexpr int kMostSteps = 32;
    for (int step = 0; one != other; ++step) {
      const Scope* scope = walk_.scope_of(one);
      const Scope* its = walk_.scope_of(other);
      if (scope != nullptr && its != nullptr && !scope->function.empty())
        return scope->function == its->function && scope->file == its->file;
      const EdgeId first = tree_.branches.at(one).edge;
      const EdgeId second = tree_.branches.at(other).edge;
      if (first == kNowhere || second == kNowhere || step == kMostSteps) return false;
      const Edge& edge = graph_.edges[first];
      if (edge.kind != graph_.edges[second].kind ||
          (edge.kind != EdgeKind::value && edge.label != graph_.edges[second].label))
        return false;
      one = edge.from;
      other = graph_.edges[second].from;
    }
    return true;
  }

  [[nodiscard]] Holder holder_at(size_t index) const {
    Holder holder{.index = index};
    for (const auto& [node, branch] : tree_.branches) {
      if (graph_.nodes[node].type != node_at(index).type || !are_alike(node, tree_.trunk[index]))
        continue;
      holder.alike.insert(node);
      holder.share += branch.weight / whole_;
    }
    return holder;
  }

  [[nodiscard]] bool holds_its_buffer(size_t index) const {
    return index + 2 == tree_.trunk.size() && edge_to(index + 1).kind == EdgeKind::unnamed;
  }

  [[nodiscard]] uint64_t bound_at(size_t index) const {
    const auto facts = walk_.containers.find(tree_.trunk[index]);
    return facts == walk_.containers.end() ? 0 : facts->second.bound;
  }
  [[nodiscard]] bool is_full(size_t index) const {
    return bound_at(index) != 0 && node_at(index).size >= bound_at(index);
  }
  [[nodiscard]] bool is_bounded_and_shared(const Holder& holder) const {
    return bound_at(holder.index) != 0 && (walk_.is_cut_short || !is_only_way(holder));
  }

  [[nodiscard]] bool is_only_way(const Holder& holder) const {
    const Routes without = graph_.routes(holder.alike);
    double elsewhere = 0;
    for (const Target& target : targets_) {
      if (target.node != kNowhere && without.cost[target.node] != kNowhere)
        elsewhere += target.weight * target.stands_for;
    }
    return elsewhere < 0.3 * whole_;
  }

  // The index just after the trunk's last object of a runtime, or after the head of a chain of such
  // objects.
  [[nodiscard]] size_t end_of_managed() const {
    constexpr size_t kShortestChain = 6;
    std::map<std::pair<NameId, uint32_t>, std::vector<size_t>> links;
    size_t end = 0;
    for (size_t index = 0; index < tree_.trunk.size(); ++index) {
      if (!node_at(index).is_managed()) continue;
      end = index + 1;
      if (index == 0 || node_at(index - 1).kind != NodeKind::object ||
          edge_to(index).kind == EdgeKind::unnamed)
        continue;
      std::vector<size_t>& places = links[{node_at(index - 1).type, edge_to(index).label}];
      places.push_back(index);
      if (places.size() >= kShortestChain) return places.front();
    }
    return end;
  }

  [[nodiscard]] std::optional<Holder> last_object(size_t end) const {
    size_t index = end - 1;
    while (index > 0 && (branch_at(index).weight < kCertainShare * tree_.weight ||
                         edge_to(index).kind == EdgeKind::unnamed))
      --index;
    if (branch_at(index).weight < 0.6 * whole_) return std::nullopt;
    if (!node_at(0).is_managed() && (index == 0 || !node_at(index).is_managed()))
      return native_holder();
    if (index == 0) return std::nullopt;
    // An object through which several containers are reached, such as an event loop, is only on the
    // way to them.
    for (size_t below = index; below < end; ++below) {
      if (node_at(below).kind == NodeKind::container &&
          branch_at(below).children >= kFewestChildren)
        return std::nullopt;
    }
    return holder_at(index);
  }

  // The variable is the step after the root. DWARF may name some more.
  [[nodiscard]] std::optional<Holder> native_holder() const {
    if (tree_.trunk.size() < 2 || node_at(0).kind != NodeKind::data ||
        branch_at(0).weight < 0.6 * whole_)
      return std::nullopt;
    // A container has several pointers to its parts, side by side.
    constexpr int64_t kLargestContainer = 128;
    double weight = 0;
    for (const auto& [node, branch] : tree_.branches) {
      if (branch.edge != kNowhere && graph_.edges[branch.edge].from == tree_.trunk[0] &&
          std::abs(int64_t{graph_.edges[branch.edge].label} - edge_to(1).label) < kLargestContainer)
        weight += branch.weight;
    }
    const bool is_users = node_at(0).root_cost < cost::kLibrarysRoot;
    if (weight < 0.6 * whole_ && !(is_users && branch_at(0).children >= 8)) return std::nullopt;
    return Holder{
        .index = 1,
        .share = std::max(weight / whole_, kProbableShare),
        .is_certain = is_users && weight >= kCertainShare * whole_ && targets_.size() >= 8};
  }

  const HeapWalk& walk_;
  const Graph& graph_;
  const Tree& tree_;
  std::span<const Target> targets_;
  double whole_;
};

}  // namespace

std::vector<Holder> choose_holders(const HeapWalk& walk, const Routes& routes,
                                   const std::vector<EdgeId>& into,
                                   std::span<const Target> targets) {
  constexpr size_t kMostHolders = 4;
  std::vector<Holder> holders;
  std::set<NodeId> barred;
  std::optional<Routes> around;
  while (holders.size() < kMostHolders) {
    Tree tree = grow_tree(walk.graph, around ? *around : routes, into, targets);
    std::optional<Holder> holder =
        tree.trunk.empty() ? std::nullopt : Chooser(walk, tree, targets).choose();
    if (!holder) break;
    holder->tree = std::move(tree);
    // Stale pointers give other paths to nearly anything, but those lead through no container. So a
    // further holder has to be a container.
    const bool is_container = walk.graph.nodes[holder->node()].kind == NodeKind::container;
    if (!is_container && !holders.empty()) break;
    barred.insert(holder->alike.begin(), holder->alike.end());
    // A native library's table of what it has handed out may stand beside the container.
    if (holder->alike.empty()) barred.insert(holder->tree.trunk.front());
    holders.push_back(std::move(*holder));
    around = walk.graph.routes(barred);
  }
  // If one holder has grown, a container that has not is only a copy. If one holder has no maximum
  // length, a container that has one will drop its items in time.
  const auto drop_if_others_remain = [&](const auto& is_innocent) {
    if (!std::ranges::all_of(holders, is_innocent)) std::erase_if(holders, is_innocent);
  };
  drop_if_others_remain([](const Holder& each) { return !each.has_grown; });
  drop_if_others_remain([&](const Holder& each) {
    const auto facts = walk.containers.find(each.node());
    return facts != walk.containers.end() && facts->second.bound != 0;
  });
  double share = 0;
  for (const Holder& holder : holders) share += holder.share;
  if (share < kProbableShare) holders.clear();
  return holders;
}

}  // namespace leakline
