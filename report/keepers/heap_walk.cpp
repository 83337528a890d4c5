#include "report/keepers/heap_walk.h"

#include <algorithm>
#include <utility>

#include "report/trace/kernel.h"

namespace leakline {
namespace {

uint32_t size_of(uint64_t bytes) { return std::min<uint64_t>(bytes, UINT32_MAX); }

uint8_t one_more(uint8_t count) { return count == UINT8_MAX ? count : count + 1; }

}  // namespace

HeapWalk::HeapWalk(Readers readers, Names& names, std::vector<Target> wanted, WalkOptions options)
    : graph(names),
      targets(std::move(wanted)),
      readers_(std::move(readers)),
      options_(std::move(options)),
      listed_(targets.size()),
      started_cpu_(TimeBudget::seconds_on(CLOCK_THREAD_CPUTIME_ID)) {
  std::ranges::sort(targets, {}, &Target::begin);
}

void HeapWalk::add_lasting_roots() {
  for (reader_ = 0; reader_ < native(); ++reader_) readers_[reader_]->add_roots(*this);
}

void HeapWalk::add_binaries() { readers_[reader_ = native()]->add_roots(*this); }

void HeapWalk::add_frames() {
  for (reader_ = 0; reader_ < readers_.size(); ++reader_) readers_[reader_]->add_frames(*this);
}

void HeapWalk::start_at(const Node& node, unsigned root_cost, Scope scope) {
  reader_ = node.reader;
  add_root({node.address, node.type, node.size, node.kind}, root_cost, std::move(scope));
}

void HeapWalk::run() {
  constexpr uint32_t kTurnOfBinaries = cost::kNativeRoot + kHeadStart;
  uint32_t checked_at = 0;
  const auto is_content = [&] {
    scale_targets();
    return !widen_samples(false) && (has_found_enough() || has_found_enough_in_haste());
  };
  do {
    while (const auto id = frontier_.pop()) {
      is_cut_short |= frontier_.cost() > options_.last_turn;
      if (!goes_on()) return scale_targets();
      expand(*id);
      if (listed_ != 0 && steps_ >= steps_at_next_haste_) hasten_what_has_grown();
      // Along a chain the cost rises at every step, so the costly check below runs only once the
      // cost has risen by a share of itself.
      if (listed_ == 0 || frontier_.cost() <= checked_at + checked_at / 32) continue;
      if (is_content()) return;
      // The binaries' variables may take all the time that is left, so the samples are widened
      // before the walk gets to them.
      if (std::exchange(checked_at, frontier_.cost()) < kTurnOfBinaries &&
          checked_at >= kTurnOfBinaries)
        widen_samples(true);
    }
    scale_targets();
  } while (listed_ != 0 && goes_on() &&
           (widen_samples(false) || (!has_found_most() && widen_samples(true))));
  saw_everything = !is_cut_short && std::ranges::all_of(samples_, [](const auto& entry) {
    return entry.second.stride == 1;
  });
}

void HeapWalk::add_garbage() {
  const size_t known = graph.nodes.size();
  options_.breadth = UINT32_MAX;
  for (reader_ = 0; reader_ < readers_.size(); ++reader_) readers_[reader_]->add_garbage(*this);
  for (size_t id = known; id < graph.nodes.size() && goes_on(); ++id) expand(id);
}

const Scope* HeapWalk::scope_of(NodeId node) const {
  const auto found = scopes.find(node);
  return found == scopes.end() ? nullptr : &found->second;
}

bool HeapWalk::goes_on() {
  if (++steps_ > options_.steps) is_cut_short = true;
  if (steps_ % 1024 == 0 && !is_cut_short) {
    is_cut_short =
        graph.bytes() + trails.size() * sizeof(Trail) > options_.bytes ||
        TimeBudget::seconds_on(CLOCK_THREAD_CPUTIME_ID) - started_cpu_ > options_.cpu_seconds ||
        (options_.is_called_off && options_.is_called_off());
  }
  return !is_cut_short;
}

void HeapWalk::add_root(const Object& root, unsigned root_cost, Scope scope) {
  const NodeId id = add_node(root, reader_);
  const bool waits = root_cost >= cost::kLibrarysRoot && root.kind != NodeKind::frame &&
                     !(scope.leads_to_few && listed_ != 0);
  const uint32_t turn = root_cost + (waits ? kHeadStart : 0);
  if (turn >= trails[id].turn) return;
  graph.nodes[id].root_cost = root_cost;
  scopes[id] = std::move(scope);
  frontier_.push(id, trails[id].turn = turn);
}

void HeapWalk::set_scope(Scope scope) {
  constexpr size_t kMostScopes = 1 << 16;
  if (scopes.size() < kMostScopes) scopes.try_emplace(current_, std::move(scope));
}

bool HeapWalk::add_object(Address object, Link how) {
  const NodeId id = node_of(object);
  link(id, how);
  return id != kNowhere;
}

void HeapWalk::add_pointer(Address pointer, Link how) {
  constexpr Address kLowest = 1 << 16;
  constexpr Address kHighest = Address{1} << 47;
  if (pointer < kLowest || pointer >= kHighest) return;
  const Link into_runtime = {how.kind, how.label,
                             graph.nodes[current_].is_managed() ? how.cost : cost::kIntoRuntime};
  Target* target = target_at(pointer);
  if (target != nullptr && target->form == Target::Form::object) return;
  if (const NodeId known = graph.find(pointer); known != kNowhere && pointer % kWord == 0) {
    if (reader_of(graph.nodes[known]).is_kept_by_pointers())
      link(known, graph.nodes[known].is_managed() ? into_runtime : how);
    return;
  }
  for (uint8_t reader = 0; reader < native(); ++reader) {
    if (const auto object = readers_[reader]->object_at(pointer))
      return link(node_of(*object, reader), into_runtime);
  }
  if (target != nullptr && target->form != Target::Form::block)
    return link_to_target(*target, pointer, how);
  const std::optional<Object> block =
      target != nullptr
          ? Object{.address = target->begin, .size = size_of(target->end - target->begin)}
          : readers_.back()->object_at(pointer);
  if (!block) return;
  for (uint8_t reader = 0; reader < native(); ++reader) {
    const auto object = readers_[reader]->object_in({block->address, block->size});
    if (!object) continue;
    // A collector's links point just before an object, and keep nothing.
    if (pointer > *object && target != nullptr)
      link(node_of(*object, reader), {how.kind, how.label, cost::kInsideObject});
    return;
  }
  if (pointer != block->address) how.cost = cost::kInterior;
  target != nullptr ? link_to_target(*target, pointer, how) : link(add_node(*block, native()), how);
}

void HeapWalk::add_number(uint64_t number, Link how) {
  Target* target = target_at(number);
  if (target != nullptr && target->begin == number) link_to_target(*target, number, how);
}

void HeapWalk::add_descriptor(uint64_t number, Link how) {
  if (options_.takes_everything && number < INT32_MAX)
    link_to_unread(address_of_descriptor(number), {0, Kind::fd}, how);
  add_number(address_of_descriptor(number), how);
}

void HeapWalk::add_storage(Address buffer) {
  if (const auto block =
          options_.takes_everything ? readers_.back()->object_at(buffer) : std::nullopt)
    link_to_unread(buffer, {block->size, Kind::heap}, {EdgeKind::unnamed});
  Target* target = target_at(buffer);
  if (target == nullptr || !target->is_memory() ||
      (target->node != kNowhere && graph.nodes[target->node].is_managed()))
    return;
  link_to_target(*target, buffer, {EdgeKind::unnamed});
  graph.nodes[target->node].kind = NodeKind::handle;
}

void HeapWalk::add_data(Extent extent, Kind kind) {
  Target* target = target_at(extent.begin);
  if (target == nullptr)
    return link_to_unread(extent.begin, {extent.bytes, kind}, {EdgeKind::unnamed});
  link_to_target(*target, extent.begin, {EdgeKind::unnamed});
  if (target->node != kNowhere && graph.nodes[target->node].kind == NodeKind::block)
    graph.nodes[target->node].kind = NodeKind::handle;
}

NodeId HeapWalk::add_node(const Object& object, uint8_t reader) {
  const NodeId id = graph.add({.address = object.address,
                               .type = object.type,
                               .size = object.size,
                               .kind = object.kind,
                               .reader = reader,
                               .is_leaf = object.is_leaf});
  if (id == trails.size()) trails.emplace_back();
  return id;
}

NodeId HeapWalk::node_of(Address address, uint8_t reader) {
  if (const NodeId known = graph.find(address); known != kNowhere) return known;
  const auto object = readers_[reader]->object_at(address);
  return object ? node_of(*object, reader) : kNowhere;
}

NodeId HeapWalk::node_of(const Object& object, uint8_t reader) {
  Target* target = target_at(object.address);
  if (target == nullptr || !target->is_memory())
    return object.is_leaf && !options_.takes_everything ? kNowhere : add_node(object, reader);
  turn_of_last_find_ = frontier_.cost();
  return target->node = add_node(object, reader);
}

void HeapWalk::link(NodeId to, Link how) {
  // Native memory is full of stale pointers to a runtime's objects. Only the vote among targets in
  // grow_tree() can reject those, so a walk with no targets follows none.
  if (to == kNowhere || to == current_ || (how.cost == cost::kIntoRuntime && listed_ == 0)) return;
  graph.edges.push_back(Edge{current_, to, how.label, how.kind, static_cast<uint8_t>(how.cost)});
  const Node& source = graph.nodes[current_];
  const Node& node = graph.nodes[to];
  trails[to].sources = one_more(trails[to].sources);
  const Trail& before = trails[current_];
  if (before.turn == kNowhere) return;
  // A chain of C++ objects may be far longer than any other path to a target, so its links cost no
  // turns and it is followed at once. But that takes long, and the job keeps replacing the heads of
  // chains, so the first turns are exempt in order that all the heads are read early.
  constexpr uint32_t kTurnOfChains = 16;
  const bool is_chain = listed_ != 0 && before.turn >= kTurnOfChains &&
                        source.kind == NodeKind::block && node.kind == NodeKind::block &&
                        (source.type != 0 || node.type != 0);
  const uint32_t turn = before.turn + (is_chain ? 0 : how.cost);
  if (turn >= trails[to].turn || node.is_root()) return;
  const bool is_item = is_to_an_item(how.kind);
  trails[to] = {.edge = static_cast<EdgeId>(graph.edges.size() - 1),
                .turn = turn,
                .sampled = is_item && samples_.contains(current_) ? current_ : before.sampled,
                .crowd = static_cast<uint16_t>(
                    std::min<uint64_t>(before.crowd * (is_item ? items_chosen_ : 1), UINT16_MAX)),
                .depth = one_more(before.depth),
                .native_depth = node.is_managed() ? uint8_t{0} : one_more(before.native_depth),
                .sources = trails[to].sources};
  frontier_.push(to, turn);
}

void HeapWalk::link_to_unread(Address address, Data its, Link how) {
  if (address == 0) return;
  const NodeId id = add_node({.address = address, .kind = NodeKind::handle}, native());
  if (graph.nodes[id].is_managed()) return;
  graph.nodes[id].kind = NodeKind::handle;
  if (listed_ == 0) data.try_emplace(id, its);
  link(id, how);
}

Target* HeapWalk::target_at(Address address) {
  const auto listed = std::span(targets).first(listed_);
  const auto after = std::ranges::upper_bound(listed, address, {}, &Target::begin);
  return after != listed.begin() && address < after[-1].end ? &after[-1] : nullptr;
}

void HeapWalk::link_to_target(Target& target, Address pointer, Link how) {
  constexpr size_t kMostFromPools = 1 << 14;
  if (target.form == Target::Form::pool) {
    if (!graph.nodes[current_].is_managed() || graph.find(pointer) != kNowhere ||
        targets.size() > listed_ + kMostFromPools)
      return;
    const NodeId node = add_node({.address = pointer, .kind = NodeKind::handle}, native());
    targets.push_back(
        {pointer, pointer + 1, Target::Form::handle, target.line, target.cell, 1, node});
    return link(node, how);
  }
  if (target.node == kNowhere) {
    const bool is_block = target.form == Target::Form::block;
    const auto block = is_block ? readers_.back()->object_at(target.begin) : std::nullopt;
    target.node =
        add_node({target.begin, block ? block->type : 0, size_of(target.end - target.begin),
                  is_block ? NodeKind::block : NodeKind::handle},
                 native());
    turn_of_last_find_ = frontier_.cost() + how.cost;
  }
  link(target.node, how);
}

void HeapWalk::expand(NodeId id) {
  constexpr uint32_t kFewestWorthFacts = 4;
  Node& node = graph.nodes[id];
  if (std::exchange(node.is_expanded, true) || node.kind == NodeKind::handle ||
      (options_.stops_at && options_.stops_at(node, trails[id])))
    return;
  current_ = id;
  reader_ = node.reader;
  items_chosen_ = 1;
  node.first_edge = graph.edges.size();
  readers_[reader_]->add_edges(node, *this);
  node.edge_count = graph.edges.size() - node.first_edge;
  if (node.kind != NodeKind::container || node.size == 0) return;
  const auto container = readers_[node.reader]->container(node);
  if (container && (node.size >= kFewestWorthFacts || container->bound != 0 || container->is_weak))
    containers[id] = *container;
}

// The libraries' objects may take all of the budget. So what hangs from a container of theirs that
// has grown since the walk passed it is taken as early as if it were the user's.
void HeapWalk::hasten_what_has_grown() {
  constexpr uint32_t kShortestChecked = 8;
  steps_at_next_haste_ = 2 * steps_;
  std::deque<NodeId> hastened;
  const auto lower = [&](NodeId id, uint32_t turn) {
    if (turn >= std::min(trails[id].turn, frontier_.cost())) return;
    trails[id].turn = turn;
    graph.nodes[id].is_expanded ? hastened.push_back(id) : frontier_.push(id, turn);
  };
  for (const auto& [id, container] : containers) {
    const Node& node = graph.nodes[id];
    if (trails[id].turn >= kTurnOfLibraries && node.size >= kShortestChecked &&
        reader_of(node).has_grown(node))
      lower(id, cost::kUsersRoot);
  }
  for (; !hastened.empty() && goes_on(); hastened.pop_front()) {
    const Node& node = graph.nodes[hastened.front()];
    for (EdgeId edge = node.first_edge; edge < node.first_edge + node.edge_count; ++edge)
      lower(graph.edges[edge].to, trails[hastened.front()].turn + graph.edges[edge].cost);
  }
}

}  // namespace leakline
