#include "report/analyze/job/process_state.h"

namespace leakline {
namespace {

Tick ticks_of(int64_t nanoseconds) {
  return static_cast<Tick>(std::min<int64_t>(nanoseconds >> format::kTickShift, INT32_MAX));
}

ProcessState latest(const Image& image) {
  ProcessState state{true,
                     image.ledger.has(format::kSampled),
                     ticks_of(image.elapsed_ns),
                     {},
                     image.ledger.resources};
  for (const Cell& cell : image.ledger.cells) state.amounts.push_back(cell.amount);
  return state;
}

ProcessState captured(const Image& image, const Snapshot& snapshot) {
  ProcessState state{true,
                     (snapshot.header.traits & format::kSampled) != 0,
                     ticks_of(snapshot.header.elapsed_ns),
                     {},
                     snapshot.resources};
  for (const Cell& cell : image.ledger.cells) {
    const auto found = snapshot.amounts.find(cell.ref);
    state.amounts.push_back(found == snapshot.amounts.end() ? Amount{} : found->second);
  }
  return state;
}

bool is_live_descriptor(const Resource& resource) {
  return resource.role == format::Role::descriptor && resource.has(format::kLive);
}

// exec hands descriptors, children and what they hold to the new program. A descriptor stays at
// the site that opened it for as long as that program still has it.
void hand_over(const Ledger& ledger, ProcessState& old, const ProcessState& successor) {
  std::set<int64_t> kept;
  for (const Resource& resource : successor.resources) {
    if (is_live_descriptor(resource) && resource.cell == 0) kept.insert(resource.number);
  }
  for (Resource& resource : old.resources) {
    if (resource.role == format::Role::segment)
      resource.flags &= ~(format::kOpen | format::kMapped);
    if (!is_live_descriptor(resource) || kept.contains(resource.number)) continue;
    resource.flags = 0;
    if (const Cell* cell = ledger.cell(resource.cell))
      old.amounts[cell - ledger.cells.data()] += -Amount{1, resource.bytes};
  }
  for (size_t index = 0; index < ledger.cells.size(); ++index) {
    if (ledger.cells[index].kind == Kind::child) old.amounts[index] = {};
  }
}

}  // namespace

std::vector<ProcessState> states_at(const ProcessTree& tree,
                                    std::optional<Snapshot> Image::*snapshot) {
  std::vector<ProcessState> states;
  for (const Image* image : tree.images) {
    const bool present = image != nullptr && (snapshot == nullptr || image->*snapshot);
    states.push_back(!present              ? ProcessState{}
                     : snapshot == nullptr ? latest(*image)
                                           : captured(*image, *(image->*snapshot)));
  }
  // Latest first, so that a chain of execs passes its answer back.
  for (size_t id = states.size(); id-- > 0;) {
    const std::optional<int> old = tree.processes[id].replaces;
    if (!old || !states[*old].included) continue;
    const Image& image = *tree.images[*old];
    if (snapshot == nullptr || ((image.*snapshot)->header.flags & format::kWasRunning) == 0)
      hand_over(image.ledger, states[*old], states[id]);
  }
  return states;
}

}  // namespace leakline
