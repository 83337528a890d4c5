#include "report/keepers/holder.h"

#include <algorithm>
#include <numeric>

namespace leakline {
namespace {

constexpr double kProbableShare = 0.4;
constexpr double kCertainShare = 0.85;

class Chooser {
 public:
  Chooser(const Walk& walk, const Tree& tree, std::span<const Target> targets)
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

  std::optional<Holder> choose(const std::function<bool(NodeId)>& has_grown) const {
    const size_t end = end_of_python();
    std::optional<Holder> widest;
    for (size_t index = 0; index < end; ++index) {
      if (node_at(index).sort != Sort::container && node_at(index).sort != Sort::globals) continue;
      const bool is_wide = branch_at(index).children >= 3;
      if (share_at(index) < kProbableShare || !(is_wide || holds_its_buffer(index))) continue;
      if (has_grown(tree_.trunk[index]))
        return Holder{index, share_at(index), true,
                      !is_full(index) && !is_bounded_and_shared(index)};
      if (node_at(index).sort == Sort::container &&
          (!widest || branch_at(index).children > branch_at(widest->index).children))
        widest = Holder{index, share_at(index)};
    }
    if (!widest) return end == 0 ? native_holder() : last_object(end);
    // A container that is full, or that something grows inside of, is not what leaks.
    if (is_full(widest->index)) return std::nullopt;
    widest->is_certain =
        widest->share >= kCertainShare && branch_at(widest->index).children >= 8 &&
        4 * branch_at(widest->index + 1).weight <= branch_at(widest->index).weight &&
        is_only_way(widest->index);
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

  // Lists in a dict of lists have no names of their own, and count as one.
  [[nodiscard]] double share_at(size_t index) const {
    while (index > 0 && (edge_to(index).way == Way::item || edge_to(index).way == Way::value))
      --index;
    return branch_at(index).weight / whole_;
  }

  [[nodiscard]] bool holds_its_buffer(size_t index) const {
    return index + 2 == tree_.trunk.size() && edge_to(index + 1).way == Way::unnamed;
  }

  [[nodiscard]] uint64_t bound_at(size_t index) const {
    const auto facts = walk_.containers.find(tree_.trunk[index]);
    return facts == walk_.containers.end() ? 0 : facts->second.bound;
  }
  [[nodiscard]] bool is_full(size_t index) const {
    return bound_at(index) != 0 && node_at(index).size >= bound_at(index);
  }
  [[nodiscard]] bool is_bounded_and_shared(size_t index) const {
    return bound_at(index) != 0 && (walk_.is_cut_short || !is_only_way(index));
  }

  [[nodiscard]] bool is_only_way(size_t index) const {
    const Routes without = graph_.routes(tree_.trunk[index]);
    double elsewhere = 0;
    for (const Target& target : targets_) {
      if (target.node != kNowhere && without.cost[target.node] != kNowhere)
        elsewhere += target.weight;
    }
    return elsewhere < 0.3 * whole_;
  }

  // Just after the trunk's last Python object, or after the head of a chain of them.
  [[nodiscard]] size_t end_of_python() const {
    constexpr size_t kShortestChain = 6;
    std::map<std::pair<NameId, uint32_t>, std::vector<size_t>> links;
    size_t end = 0;
    for (size_t index = 0; index < tree_.trunk.size(); ++index) {
      if (!node_at(index).is_python()) continue;
      end = index + 1;
      if (index == 0 || node_at(index - 1).sort != Sort::object ||
          edge_to(index).way == Way::unnamed)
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
                         edge_to(index).way == Way::unnamed))
      --index;
    if (branch_at(index).weight < 0.6 * whole_) return std::nullopt;
    if (!node_at(0).is_python() && (index == 0 || !node_at(index).is_python()))
      return native_holder();
    if (index == 0) return std::nullopt;
    return Holder{index, branch_at(index).weight / whole_};
  }

  // The variable is the step after the root. DWARF may name some more.
  [[nodiscard]] std::optional<Holder> native_holder() const {
    if (tree_.trunk.size() < 2 || node_at(0).sort != Sort::data ||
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
    return Holder{1, weight / whole_, false,
                  is_users && weight >= kCertainShare * whole_ && targets_.size() >= 8};
  }

  const Walk& walk_;
  const Graph& graph_;
  const Tree& tree_;
  std::span<const Target> targets_;
  double whole_;
};

}  // namespace

std::optional<Holder> choose_holder(const Walk& walk, const Tree& tree,
                                    std::span<const Target> targets,
                                    const std::function<bool(NodeId)>& has_grown) {
  return tree.trunk.empty() ? std::nullopt : Chooser(walk, tree, targets).choose(has_grown);
}

}  // namespace leakline
