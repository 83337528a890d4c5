#include "report/survey/contents.h"

#include <algorithm>
#include <cmath>
#include <memory>

#include "report/keepers/hints.h"

namespace leakline {
namespace {

using NodeTest = std::function<bool(const Node&, const Trail&)>;

// Compares what a container's newest items lead to with what as many older ones do.
class Scale {
 public:
  Scale(const Readers& readers, Names& names, const Node& container, const Container& now,
        uint64_t new_items, uint64_t most_steps)
      : readers_(readers),
        names_(names),
        container_(container),
        now_(now),
        new_items_(new_items),
        most_steps_(most_steps) {}

  Contents weigh(uint64_t items) {
    constexpr uint64_t kFewestSources = 8;
    constexpr uint32_t kTurnOfMostData = 16;
    // The very newest may still be being filled.
    const uint64_t end = now_.slots - (now_.length > 2 * items ? 1 : 0);
    const double slots_per_item =
        static_cast<double>(now_.slots) / static_cast<double>(now_.length);
    const uint64_t slots = std::clamp<uint64_t>(
        std::llround(static_cast<double>(items) * slots_per_item), 1, (end + 1) / 2);
    const uint64_t begin = end - slots;
    // An object that many of the older items lead to is shared. The walk stops there, since marking
    // that object also keeps out all that lies behind it.
    const auto older = walk_from(
        {begin - std::min(begin, slots), begin}, [&](const Node& /*node*/, const Trail& trail) {
          return items >= kFewestSources && trail.sources >= std::max(items / 2, kFewestSources);
        });
    const auto is_shared = [&](const Node& node, const Trail& trail) {
      // Items may lead to one another, so an object goes with those that are nearer to it.
      const NodeId id = older->graph.find(node.address);
      return (id != kNowhere && older->trails[id].turn <= trail.turn) ||
             is_held_elsewhere(node, trail);
    };
    const auto added = walk_from({begin, end}, [&](const Node& node, const Trail& trail) {
      return is_shared(node, trail) || trail.turn >= older->turn_reached();
    });
    steps_taken = std::max(older->steps(), added->steps());
    was_cut_short = added->steps() > most_steps_ || older->turn_reached() < kTurnOfMostData;
    Contents item;
    // Some slots of a set or a dict are empty.
    const uint64_t used = std::ranges::count_if(added->graph.edges, [](const Edge& edge) {
      return edge.from == 0 && (edge.kind == EdgeKind::item || edge.kind == EdgeKind::value);
    });
    if (used == 0) return item;
    item.add(contents_of(*added, std::not_fn(is_shared)),
             1 / static_cast<double>(std::min(used, slots)));
    item.amounts[index_of(Kind::heap)] += kWord;
    item.may_cost_more |= older->is_cut_short || added->is_cut_short;
    return item;
  }

  // Of the last weighing.
  uint64_t steps_taken = 0;
  bool was_cut_short = false;

 private:
  // The few entries that a registry gains are unlike its older ones, so those do not show what is
  // shared. Instead, an object counts as held elsewhere if its reference count is far above the
  // references that the walk has seen.
  [[nodiscard]] bool is_held_elsewhere(const Node& node, const Trail& trail) const {
    constexpr uint64_t kFewestAlike = 8;
    constexpr uint64_t kMostUnseen = 4;
    return new_items_ < kFewestAlike &&
           readers_[node.reader]->references_to(node) > trail.sources + kMostUnseen;
  }

  [[nodiscard]] std::unique_ptr<HeapWalk> walk_from(Stretch items, const NodeTest& stops_at) const {
    constexpr uint32_t kLastTurn = 120;
    constexpr uint32_t kBreadth = 1 << 14;
    auto walk = std::make_unique<HeapWalk>(
        readers_, names_, std::vector<Target>(),
        WalkOptions{.steps = most_steps_,
                    .last_turn = kLastTurn,
                    .breadth = kBreadth,
                    .takes_everything = true,
                    .stops_at =
                        [stops_at](const Node& node, const Trail& trail) {
                          return !node.is_root() && stops_at(node, trail);
                        },
                    .items = items});
    walk->start_at(container_, cost::kUsersRoot);
    walk->run();
    return walk;
  }

  const Readers& readers_;
  Names& names_;
  const Node& container_;
  Container now_;
  uint64_t new_items_;
  uint64_t most_steps_;
};

}  // namespace

Kind Contents::kind() const {
  return std::max({Kind::heap, Kind::shm, Kind::gpu},
                  [&](Kind one, Kind other) { return of(one) < of(other); });
}

bool Contents::is_mostly_in(const Contents& other) const {
  double whole = 0;
  double shared = 0;
  for (const auto& [address, size] : parts) {
    whole += size;
    shared += other.parts.contains(address) ? size : 0;
  }
  return 2 * shared > whole;
}

void Contents::add(const Contents& more, double times) {
  for (size_t kind = 0; kind < kKindCount; ++kind) amounts[kind] += more.amounts[kind] * times;
  may_cost_more |= more.may_cost_more;
  if (!hint) hint = more.hint;
  parts.insert(more.parts.begin(), more.parts.end());
}

Contents contents_of(const HeapWalk& walk,
                     const std::function<bool(const Node&, const Trail&)>& counts) {
  constexpr size_t kMostParts = 1 << 12;
  Contents contents;
  for (NodeId id = 0; id < walk.graph.nodes.size(); ++id) {
    const Node& node = walk.graph.nodes[id];
    const EdgeId edge = walk.trails[id].edge;
    if (edge == kNowhere || !counts(node, walk.trails[id])) continue;
    const auto data = walk.data.find(id);
    const Kind kind = data == walk.data.end() ? Kind::heap : data->second.kind;
    const auto amount =
        static_cast<double>(kind == Kind::fd          ? 1
                            : data != walk.data.end() ? data->second.bytes
                                                      : walk.reader_of(node).bytes_of(node));
    contents.amounts[index_of(kind)] += amount * walk.stands_for(id);
    if (contents.parts.size() < kMostParts) contents.parts[node.address] = amount;
    contents.may_cost_more |=
        node.kind == NodeKind::block ||
        (node.kind == NodeKind::object && !node.is_leaf && node.edge_count == 0);
    if (!contents.hint) contents.hint = hint_in(walk.graph, walk.graph.edges[edge]);
  }
  if (contents.kind() == Kind::shm) contents.hint = Hint::dataloader_batches;
  return contents;
}

Contents weigh_an_item(const Readers& readers, Names& names, const Node& container,
                       uint64_t new_items, size_t containers) {
  constexpr uint64_t kFewestItems = 2;
  constexpr uint64_t kUsualItems = 16;
  constexpr uint64_t kMostItems = 64;
  constexpr uint64_t kMostSteps = 150'000;
  // The job may have dropped the container, and made another at its address.
  const auto is_still_there = [&] {
    const auto state = readers[container.reader]->container(container);
    return state && state->length > container.size / 2;
  };
  const auto now = readers[container.reader]->container(container);
  if (!now || !is_still_there()) return {};
  Scale scale(readers, names, container, *now, new_items, kMostSteps / containers);
  // More items give a better mean, so more are weighed if each is cheap to walk.
  const uint64_t most = std::clamp(new_items, kFewestItems, kMostItems);
  Contents item = scale.weigh(std::min(most, kUsualItems));
  if (scale.was_cut_short && most > kFewestItems) {
    item = scale.weigh(kFewestItems);
  } else if (most > kUsualItems &&
             scale.steps_taken * most < kUsualItems * kMostSteps / containers) {
    item = scale.weigh(most);
  }
  return is_still_there() ? item : Contents();
}

}  // namespace leakline
