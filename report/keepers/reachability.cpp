#include "report/keepers/reachability.h"

namespace leakline {
namespace {

// A long container that has moved to a new buffer may have been read from the one that it freed.
bool has_lost_a_container(const HeapWalk& walk) {
  constexpr uint64_t kLong = 1024;
  return std::ranges::any_of(walk.containers, [&](const auto& entry) {
    const Node& node = walk.graph.nodes[entry.first];
    return entry.second.length >= kLong &&
           walk.reader_of(node).container(node).value_or(Container{}).buffer != entry.second.buffer;
  });
}

}  // namespace

Reachability::Reachability(const HeapWalk& walk, const Routes& routes, const JavaWalk& java)
    : routes_(routes),
      java_(java),
      is_whole_(walk.saw_everything && !walk.is_cut_short && !java.is_cut_short &&
                (java.has_locals || java.steps.empty()) && !has_lost_a_container(walk)) {
  for (const JavaWalk::Find& find : java.finds) {
    if (find.is_garbage) awaiting_finalizer_.insert(find.address);
  }
}

void Reachability::measure(std::span<const Target> targets,
                           const std::function<bool(const Target&)>& lasts,
                           Sighting& sighting) const {
  constexpr size_t kFewestTargets = 8;
  // A sample of a long array must be expected to lead to this many targets, if it keeps them.
  constexpr size_t kFewestExpected = 16;
  double whole = 0;
  double reached = 0;
  double awaiting = 0;
  double lost = 0;
  for (const Target& target : targets) {
    whole += target.weight;
    if (target.node != kNowhere && routes_.cost[target.node] != kNowhere) {
      reached += target.weight * target.stands_for;
    } else if (target.node != kNowhere || awaiting_finalizer_.contains(target.begin)) {
      awaiting += target.weight;
    } else if (target.form == Target::Form::block && lasts(target)) {
      // Only blocks, since a descriptor or a thread may be kept as a mere number.
      lost += target.weight;
    }
  }
  if (whole <= 0) return;
  sighting.reachable = std::min(reached / whole, 1.0);
  sighting.awaits_finalizer = is_whole_ ? awaiting / whole : 0;
  const bool is_sampled = java_.widest_stride > 1;
  sighting.is_settled =
      is_whole_ && (!is_sampled || targets.size() >= kFewestExpected * java_.widest_stride);
  sighting.is_unreferenced = is_whole_ && !is_sampled && !sighting.keeper &&
                             targets.size() >= kFewestTargets && lost >= 0.9 * whole;
}

}  // namespace leakline
