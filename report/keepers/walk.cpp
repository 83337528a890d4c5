#include "report/keepers/walk.h"

#include <algorithm>

#include "report/symbolize/ownership.h"
#include "report/trace/kernel.h"

namespace leakline {
namespace {

// A framework's frames hold the user's model, and lead to few objects. The libraries' globals lead
// to nearly all, so the walk gives the frames this head start. The routes do not know of it.
constexpr uint32_t kHeadStart = 16;

uint32_t without_head_start(uint32_t cost) {
  return cost - std::clamp(cost, cost::kLibrarysRoot, cost::kLibrarysRoot + kHeadStart) +
         cost::kLibrarysRoot;
}

}  // namespace

Walk::Walk(ProcessMemory& memory, const format::Guide& guide, NativeBlocks& native,
           std::vector<Target> wanted, WalkOptions options)
    : python(memory, guide),
      targets(std::move(wanted)),
      memory_(memory),
      guide_(guide),
      native_(native),
      options_(std::move(options)),
      listed_(targets.size()),
      started_cpu_(Ration::seconds_on(CLOCK_THREAD_CPUTIME_ID)) {
  std::ranges::sort(targets, {}, &Target::begin);
}

bool Walk::goes_on() {
  if (++steps_ % 4096 == 0 && !is_cut_short) {
    is_cut_short =
        graph.bytes() > options_.bytes ||
        Ration::seconds_on(CLOCK_THREAD_CPUTIME_ID) - started_cpu_ > options_.cpu_seconds ||
        !memory_.is_alive() || (options_.is_called_off && options_.is_called_off());
  }
  return !is_cut_short;
}

// It goes a little further than the last target, so that other ways to the targets get their vote.
bool Walk::has_found_enough() const {
  constexpr uint32_t kMargin = 6;
  // The binaries' variables take longest, and say least.
  const uint32_t reached = without_head_start(frontier_.cost());
  const uint32_t last_find = cost_of_last_find_ < cost::kLibrarysRoot + kHeadStart
                                 ? cost_of_last_find_
                                 : cost_of_last_find_ - kHeadStart;
  if (reached < last_find + (reached < cost::kNativeRoot ? kMargin : 1)) return false;
  std::map<size_t, double> balances;
  for (const Target& target : targets) {
    if (target.form == Target::Form::pool && reached < 2 * cost::kLibrarysRoot) return false;
    if (target.form != Target::Form::pool)
      balances[target.line] += target.node == kNowhere ? -9 * target.weight : target.weight;
  }
  return std::ranges::all_of(balances, [](const auto& line) { return line.second > 0; });
}

bool Walk::has_found_enough_in_haste() const {
  constexpr double kPatientSeconds = 0.2;
  if (!options_.is_hasty || frontier_.cost() <= cost_of_last_find_ ||
      Ration::seconds_on(CLOCK_THREAD_CPUTIME_ID) - started_cpu_ < kPatientSeconds)
    return false;
  std::map<size_t, std::pair<double, double>> found_and_whole;
  double all = 0;
  for (const Target& target : targets) {
    if (target.form == Target::Form::pool) return false;
    found_and_whole[target.line].first += target.node == kNowhere ? 0 : target.weight;
    found_and_whole[target.line].second += target.weight;
    all += target.weight;
  }
  return std::ranges::any_of(found_and_whole, [&](const auto& line) {
    const auto [found, whole] = line.second;
    return found >= 0.7 * whole && found >= all / 8;
  });
}

NodeId Walk::add_root(Node node, unsigned root_cost) {
  const NodeId id = graph.add(node);
  costs_.resize(graph.nodes.size(), kNowhere);
  const bool waits = root_cost >= cost::kLibrarysRoot && node.sort != Sort::frame;
  const uint32_t turn = root_cost + (waits ? kHeadStart : 0);
  if (turn >= costs_[id]) return id;
  graph.nodes[id].root_cost = root_cost;
  frontier_.push(id, costs_[id] = turn);
  return id;
}

void Walk::run() {
  add_python_roots();
  for (const NativeRoot& root : native_.roots()) {
    // The interpreter's own lists lead to every object, and keep none.
    if (part_of({.path = root.binary}) == Part::python ||
        (root.binary.empty() && guide_.interpreter != 0))
      continue;
    const bool is_users = !root.binary.empty() && options_.is_own_file(root.binary);
    // No block has an odd address, so this cannot clash with one.
    const Node node = {.address = root.extent.begin + 1,
                       .sort = root.binary.empty() ? Sort::stack : Sort::data};
    native_roots[add_root(
        node, is_users ? cost::kScanned : cost::kNativeRoot + (root.binary.empty() ? 1 : 0))] =
        root;
  }
  uint32_t checked_at = 0;
  while (const auto id = frontier_.pop()) {
    if (!goes_on()) return;
    // Along a chain the cost rises at every step.
    if (frontier_.cost() > checked_at + checked_at / 32) {
      checked_at = frontier_.cost();
      if (has_found_enough() || has_found_enough_in_haste()) return;
    }
    expand(*id);
  }
  saw_everything = !is_cut_short && memory_.is_alive();
}

void Walk::expand(NodeId id) {
  Node& node = graph.nodes[id];
  if (std::exchange(node.is_expanded, true)) return;
  current_ = id;
  node.first_edge = graph.edges.size();
  if (node.sort == Sort::frame) expand_frame(node.address - 1);
  if (node.sort == Sort::object || node.sort == Sort::container) expand_object(node.address);
  if (node.sort == Sort::data) scan_written(native_roots[id].extent);
  if (node.sort == Sort::stack) scan(native_roots[id].extent);
  if (node.sort == Sort::block && native_.may_hold_pointers({node.address, node.size}))
    scan({node.address, node.size});
  if (node.sort == Sort::globals) {
    python.for_each_entry(node.address, [&](Address name, Address value) {
      link_to_named(name, value, Way::variable);
      return goes_on();
    });
  }
  node.edge_count = graph.edges.size() - node.first_edge;
}

void Walk::link(NodeId to, Link how) {
  constexpr uint32_t kLargestLabel = (1 << 24) - 1;
  if (to == kNowhere || to == current_) return;
  graph.edges.push_back(Edge{current_, to, std::min(how.label, kLargestLabel), how.way, how.cost});
  costs_.resize(graph.nodes.size(), kNowhere);
  // A chain of C++ objects may be far longer than any other path, so it is followed at once.
  const auto is_instance = [&](NodeId id) {
    return graph.nodes[id].sort == Sort::block && graph.nodes[id].type != 0;
  };
  const bool is_chain = graph.nodes[current_].sort == Sort::block &&
                        graph.nodes[to].sort == Sort::block &&
                        (is_instance(current_) || is_instance(to));
  if (costs_[current_] == kNowhere) return;
  const uint32_t total = costs_[current_] + (is_chain ? 0 : how.cost);
  if (total < costs_[to]) frontier_.push(to, costs_[to] = total);
}

Target* Walk::target_at(Address address) {
  const auto listed = std::span(targets).first(listed_);
  const auto after = std::ranges::upper_bound(listed, address, {}, &Target::begin);
  return after != listed.begin() && address < after[-1].end ? &after[-1] : nullptr;
}

void Walk::link_to_target(Target& target, Address pointer, Link how) {
  constexpr size_t kMostFromPools = 1 << 14;
  if (target.form == Target::Form::pool) {
    if (!graph.nodes[current_].is_python() || graph.find(pointer) != kNowhere ||
        targets.size() > listed_ + kMostFromPools)
      return;
    const NodeId node = graph.add({.address = pointer, .sort = Sort::handle});
    targets.push_back(
        {pointer, pointer + 1, Target::Form::handle, target.line, target.cell, 1, node});
    return link(node, how);
  }
  if (target.node == kNowhere) {
    const bool is_block = target.form == Target::Form::block;
    target.node = graph.add(
        {.address = target.begin,
         .type = is_block ? graph.intern(native_.class_of(target.begin)) : 0,
         .size = static_cast<uint32_t>(std::min<uint64_t>(target.end - target.begin, UINT32_MAX)),
         .sort = is_block ? Sort::block : Sort::handle});
    cost_of_last_find_ = frontier_.cost() + how.cost;
  }
  link(target.node, how);
}

// The container's own reader goes through the buffer, so it is a node only if it is a target.
void Walk::link_to_buffer(Address buffer) {
  Target* target = target_at(buffer);
  if (target == nullptr || target->form != Target::Form::block ||
      (target->node != kNowhere && graph.nodes[target->node].is_python()))
    return;
  link_to_target(*target, buffer, {Way::unnamed});
  graph.nodes[target->node].sort = Sort::handle;
}

void Walk::link_to_pointer(Address pointer, Link how) {
  constexpr Address kLowest = 1 << 16;
  constexpr Address kHighest = Address{1} << 47;
  if (pointer < kLowest || pointer >= kHighest) return;
  const Link into_python = {how.way, how.label,
                            graph.nodes[current_].is_python() ? how.cost : cost::kIntoPython};
  if (const NodeId known = graph.find(pointer); known != kNowhere && pointer % kWord == 0)
    return link(known, graph.nodes[known].is_python() ? into_python : how);
  if (memory_.is_writable(pointer) && python.type_of(pointer) != nullptr)
    return link(node_of_object(pointer), into_python);
  Target* target = target_at(pointer);
  const bool is_block = target == nullptr || target->form == Target::Form::block;
  const auto block = target != nullptr ? Extent{target->begin, target->end - target->begin}
                                       : native_.block_at(pointer);
  if (!block) return;
  // The cycle collector's links point just before an object, and keep nothing.
  for (const size_t before : {0, 16, 32}) {
    if (is_block && before + 16 <= block->bytes &&
        python.type_of(block->begin + before) != nullptr) {
      if (pointer > block->begin + before && target != nullptr)
        link(node_of_object(block->begin + before), {how.way, how.label, cost::kIntoPython});
      return;
    }
  }
  if (pointer != block->begin && is_block) how.cost = cost::kInterior;
  if (target != nullptr) return link_to_target(*target, pointer, how);
  link(graph.add({.address = block->begin,
                  .type = graph.intern(native_.class_of(block->begin)),
                  .size = static_cast<uint32_t>(std::min<uint64_t>(block->bytes, UINT32_MAX))}),
       how);
}

void Walk::scan(Extent extent, uint64_t from) {
  for (uint64_t offset = from; offset + kWord <= extent.bytes && goes_on(); offset += kWord)
    link_to_pointer(memory_.read(extent.begin + offset),
                    {Way::field, static_cast<uint32_t>(offset), cost::kScanned});
}

// CUDA's libraries have hundreds of megabytes of data, which a read would page into the job.
void Walk::scan_written(Extent extent) {
  constexpr uint64_t kPage = 4096;
  for (uint64_t from = 0, to = 0; from < extent.bytes && goes_on(); from = to) {
    to = std::min(from + kPage - (extent.begin + from) % kPage, extent.bytes);
    if (memory_.may_be_written(extent.begin + from)) scan({extent.begin, to}, from);
  }
}

// Each of the collector's lists is a ring of links, which lie just before their objects.
void Walk::add_garbage() {
  constexpr Address kFlags = 3;
  constexpr size_t kSearched = 10 << 10;
  const size_t known = graph.nodes.size();
  for (Address head = guide_.collector_owner;
       head != 0 && head < guide_.collector_owner + kSearched && !python.layout.free_threaded;
       head += kWord) {
    Address previous = head;
    for (Address link = memory_.read(head) & ~kFlags; link != head && goes_on();
         link = memory_.read(link) & ~kFlags) {
      if ((memory_.read(link + kWord) & ~kFlags) != std::exchange(previous, link) ||
          python.type_of(link + 2 * kWord) == nullptr)
        break;
      node_of_object(link + 2 * kWord);
    }
  }
  for (size_t id = known; id < graph.nodes.size() && goes_on(); ++id) expand(id);
}

}  // namespace leakline
