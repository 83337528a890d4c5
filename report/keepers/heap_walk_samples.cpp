// How a HeapWalk samples large containers, scales what it finds in them, and knows when to stop.
#include <algorithm>
#include <bit>
#include <utility>

#include "report/keepers/heap_walk.h"
#include "report/trace/kernel.h"

namespace leakline {
namespace {

// With this many finds in a sample, their share of the whole is known well enough.
constexpr uint32_t kEnoughFinds = 64;

uint32_t without_head_start(uint32_t turn) {
  return turn - std::clamp(turn, cost::kLibrarysRoot, kTurnOfLibraries) + cost::kLibrarysRoot;
}

}  // namespace

// Strides are powers of two, so that a wider sample has all the items of a narrower one.
Stretch HeapWalk::choose_items(uint64_t length) {
  constexpr uint64_t kFewestItems = 16;
  Stretch chosen = {0, length};
  if (options_.items && graph.nodes[current_].is_root()) {
    chosen = {options_.items->begin, std::min(options_.items->end, length)};
  } else if (const auto known = samples_.find(current_); known != samples_.end()) {
    chosen.stride = known->second.stride;
  } else if (const uint64_t room = options_.breadth / trails[current_].crowd / 4;
             length > std::max(room, kFewestItems)) {
    chosen.stride = std::bit_ceil((length - 1) / std::max(room / 16, kFewestItems) + 1);
    samples_[current_] = {.stride = chosen.stride};
  }
  items_chosen_ =
      std::max<uint64_t>((chosen.end - std::min(chosen.begin, chosen.end)) / chosen.stride, 1);
  return chosen;
}

// Multiplies the strides of the samples on the node's trail. It stops at a node with many sources,
// since an object that many of a sample's items share exists only once.
double HeapWalk::stands_for(NodeId node) const {
  constexpr uint8_t kFewestSourcesOfShared = 8;
  double count = 1;
  for (uint8_t steps = trails[node].depth; steps != 0 && trails[node].sampled != kNowhere &&
                                           trails[node].sources < kFewestSourcesOfShared;
       --steps) {
    const Edge& edge = graph.edges[trails[node].edge];
    if (edge.from == trails[node].sampled)
      count *= static_cast<double>(samples_.at(edge.from).stride);
    node = edge.from;
  }
  return count;
}

// The sampled containers on the node's trail. A trail may have become cheaper since it was copied
// to the nodes below, so the `sampled` links may form a ring, and the loop checks for that.
std::vector<NodeId> HeapWalk::samples_above(NodeId node) const {
  std::vector<NodeId> above;
  while ((node = trails[node].sampled) != kNowhere && std::ranges::count(above, node) == 0)
    above.push_back(node);
  return above;
}

// Reads 8 times as many items of each sample that has led to a few new targets. True if there was
// such a sample.
bool HeapWalk::widen_samples(bool even_without_finds) {
  constexpr uint64_t kWidening = 8;
  bool has_widened = false;
  for (auto& [id, sample] : samples_) {
    const bool has_news = std::exchange(sample.finds_acted_on, sample.finds) < sample.finds;
    if (sample.stride == 1 || sample.finds >= kEnoughFinds || !(has_news || even_without_finds))
      continue;
    sample.stride = std::max<uint64_t>(sample.stride / kWidening, 1);
    graph.nodes[id].is_expanded = false;
    frontier_.push(id, trails[id].turn);
    has_widened = true;
  }
  return has_widened;
}

// Scales each target by the strides of the samples that led to it. A sample with only a few finds
// is not scaled, since those may be stale pointers or objects that all its items share.
void HeapWalk::scale_targets() {
  constexpr uint32_t kFewestFinds = 8;
  std::map<std::pair<NodeId, size_t>, uint32_t> finds_of_line;
  const auto scale_by_readers = [&](const Target& target) {
    double scale = 1;
    for (HeapReader* reader : readers_) scale *= reader->stands_for(target.begin);
    return scale;
  };
  for (auto& [id, sample] : samples_) sample.finds = 0;
  for (const Target& target : targets) {
    if (target.node == kNowhere) continue;
    if (scale_by_readers(target) > 1) ++finds_of_line[{kNowhere, target.line}];
    for (const NodeId above : samples_above(target.node)) {
      ++samples_.at(above).finds;
      ++finds_of_line[{above, target.line}];
    }
  }
  for (Target& target : std::span(targets).first(listed_)) {
    target.stands_for = 1;
    if (target.node == kNowhere) continue;
    if (finds_of_line[{kNowhere, target.line}] >= kFewestFinds)
      target.stands_for = scale_by_readers(target);
    for (const NodeId above : samples_above(target.node)) {
      if (finds_of_line[{above, target.line}] >= kFewestFinds)
        target.stands_for *= static_cast<double>(samples_.at(above).stride);
    }
  }
}

// For each line, the weight of the targets that were found, and that of all. Nothing for a pool,
// whose number of targets is not known.
std::map<size_t, HeapWalk::Progress> HeapWalk::progress() const {
  std::map<size_t, Progress> lines;
  for (const Target& target : std::span(targets).first(listed_)) {
    if (target.form == Target::Form::pool) continue;
    Progress& line = lines[target.line];
    line.whole += target.weight;
    line.found += target.node == kNowhere ? 0 : target.weight * target.stands_for;
    line.is_estimate |= target.stands_for > 1;
  }
  return lines;
}

bool HeapWalk::has_found_most() const {
  return std::ranges::all_of(progress(), [](const auto& line) {
    return line.second.found > (line.second.is_estimate ? 0.6 : 0.9) * line.second.whole;
  });
}

// The walk goes a little further than its last find, so that grow_tree() has other paths to the
// targets to choose from.
bool HeapWalk::has_found_enough() const {
  constexpr uint32_t kMargin = 6;
  // Among the binaries' variables the margin is only 1, since they take longest and tell least.
  const uint32_t reached = without_head_start(frontier_.cost());
  const uint32_t last_find = turn_of_last_find_ < kTurnOfLibraries
                                 ? std::min(turn_of_last_find_, cost::kLibrarysRoot - 1)
                                 : turn_of_last_find_ - kHeadStart;
  return reached >= last_find + (reached < cost::kNativeRoot ? kMargin : 1) &&
         (reached >= 2 * cost::kLibrarysRoot || !has_pool()) && has_found_most();
}

bool HeapWalk::has_found_enough_in_haste() const {
  constexpr double kPatientSeconds = 0.2;
  if (!options_.is_hasty || frontier_.cost() <= turn_of_last_find_ || has_pool() ||
      TimeBudget::seconds_on(CLOCK_THREAD_CPUTIME_ID) - started_cpu_ < kPatientSeconds)
    return false;
  const std::map<size_t, Progress> lines = progress();
  double all = 0;
  for (const auto& [line, its] : lines) all += its.whole;
  return std::ranges::any_of(lines, [&](const auto& line) {
    return line.second.found >= 0.7 * line.second.whole && line.second.found >= all / 8;
  });
}

bool HeapWalk::has_pool() const {
  return std::ranges::count(targets, Target::Form::pool, &Target::form) != 0;
}

}  // namespace leakline
