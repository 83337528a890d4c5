#include "report/analyze/holdings.h"

namespace leakline {
namespace {

Tick ticks_of(int64_t nanoseconds) {
  return static_cast<Tick>(std::min<int64_t>(nanoseconds >> format::kTickShift, INT32_MAX));
}

Holding latest(const Image& image) {
  Holding holding{true,
                  image.ledger.has(format::kSampled),
                  ticks_of(image.elapsed_ns),
                  {},
                  image.ledger.resources};
  for (const Cell& cell : image.ledger.cells) holding.amounts.push_back(cell.amount);
  return holding;
}

Holding captured(const Image& image, const Snapshot& snapshot) {
  Holding holding{true,
                  (snapshot.header.traits & format::kSampled) != 0,
                  ticks_of(snapshot.header.elapsed_ns),
                  {},
                  snapshot.resources};
  for (const Cell& cell : image.ledger.cells) {
    const auto found = snapshot.amounts.find(cell.ref);
    holding.amounts.push_back(found == snapshot.amounts.end() ? Amount{} : found->second);
  }
  return holding;
}

bool is_live_descriptor(const Resource& resource) {
  return resource.role() == format::Role::descriptor && resource.has(format::kLive);
}

// exec hands descriptors, children and what they hold to the new program. A descriptor stays at
// the site that opened it for as long as that program still has it.
void hand_over(const Ledger& ledger, Holding& old, const Holding& successor) {
  std::set<int64_t> kept;
  for (const Resource& resource : successor.resources) {
    if (is_live_descriptor(resource) && resource.cell == 0) kept.insert(resource.number);
  }
  for (Resource& resource : old.resources) {
    if (resource.role() == format::Role::segment)
      resource.head.flags &= ~(format::kOpen | format::kMapped);
    if (!is_live_descriptor(resource) || kept.contains(resource.number)) continue;
    resource.head.flags = 0;
    if (const Cell* cell = ledger.cell(resource.cell))
      old.amounts[cell - ledger.cells.data()] += -Amount{1, resource.bytes};
  }
  for (size_t index = 0; index < ledger.cells.size(); ++index) {
    if (ledger.cells[index].kind == Kind::child) old.amounts[index] = {};
  }
}

}  // namespace

std::vector<Holding> holdings_at(const Family& family, std::optional<Snapshot> Image::*snapshot) {
  std::vector<Holding> holdings;
  for (const Image* image : family.images) {
    const bool present = image != nullptr && (snapshot == nullptr || image->*snapshot);
    holdings.push_back(!present              ? Holding{}
                       : snapshot == nullptr ? latest(*image)
                                             : captured(*image, *(image->*snapshot)));
  }
  // Latest first, so that a chain of execs passes its answer back.
  for (size_t id = holdings.size(); id-- > 0;) {
    const std::optional<int> old = family.processes[id].replaces;
    if (!old || !holdings[*old].included) continue;
    const Image& image = *family.images[*old];
    if (snapshot == nullptr || ((image.*snapshot)->header.flags & format::kWasRunning) == 0)
      hand_over(image.ledger, holdings[*old], holdings[id]);
  }
  return holdings;
}

}  // namespace leakline
