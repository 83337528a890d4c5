#include "interpose/ledger/site_tree.h"

#include "interpose/format/hash.h"
#include "interpose/ledger/history.h"
#include "interpose/ledger/record_index.h"
#include "interpose/sys/checks.h"

namespace leakline::ledger {

LEAKLINE_PER_PROCESS decltype(record_index) record_index;

namespace {

using format::Node;
using format::NodeId;
using format::Nodes;

// Few sizes of record make it likely that a free one fits.
constexpr size_t kLongestRun = 8 * kNodesPerLine - 1;

// All the trees together may grow by this much between sweeps, or one by half of what it has kept.
constexpr size_t kLinesBetweenSweeps = (1 << 20) / format::kLine;
constexpr size_t kFewestLinesWorthASweep = (16 << 10) / format::kLine;
// The least time between sweeps. A loop that repeats within this time never has its stacks swept.
constexpr auto kTicksBetweenSweeps = static_cast<Tick>(5 / format::kTickSeconds);

LEAKLINE_PER_PROCESS SparseArray<Ref, kRefBits, 12, 7, sys::allocate_dense> older_records;
LEAKLINE_PER_PROCESS std::atomic<size_t> tree_count = 0;
LEAKLINE_PER_PROCESS std::atomic<bool> keeps_everything = false;
LEAKLINE_PER_PROCESS std::array<std::atomic<Tick>, kPoolNames.size()> kept_since{};

// The record's own head takes the first place.
constexpr NodeId first_of_run(Ref ref) { return ref * kNodesPerLine + 1; }

bool is_callee(NodeId id, Stack caller, const Frame& frame) {
  const Node& node = node_at(id);
  return node.place == frame.place && node.source == frame.source && node.caller == caller.node;
}

CellKey key_of_cell(Ref ref) {
  const Cell& cell = at<Cell>(ref);
  return {kind_of(cell), static_cast<uint16_t>(load_head(ref).flags & ~format::kCollected),
          cell.stack, cell.during};
}

// Whether no verdict can ever rest on the cell. A single small release by the cycle collector is
// too little for a verdict.
bool is_forgettable(Ref ref, Tick now) {
  constexpr float kLargePile = 1 << 20;
  Cell& cell = at<Cell>(ref);
  if (const Pool pool = format::pool_in(load_head(ref).flags);
      is_collected(pool) &&
      cell.interval_end > kept_since[static_cast<size_t>(pool)].load(kRelaxed))
    return false;
  if (!row_of(kind_of(cell)).has_reusable_sites || !amount_of(cell).empty() ||
      !cell.at_peak.empty() || atomically(cell.head.cell.in_snapshot).load(kRelaxed) != 0 ||
      had_a_floor(cell, now))
    return false;
  const format::Note* note = find_note(ref);
  return note == nullptr || (note->collections < 2 && note->largest_pile < kLargePile);
}

}  // namespace

void stop_reusing_sites() { keeps_everything.store(true, kRelaxed); }

void keep_sites_of(Pool pool, Tick used_since) {
  kept_since[static_cast<size_t>(pool)].store(used_since, kRelaxed);
}

void SiteTree::assign(Slot slot) {
  slot_ = slot;
  epoch_ = hash_of(tree_count.fetch_add(1, kRelaxed));
}

bool SiteTree::has_root() {
  if (root_ == 0) root_ = claim(format::kLine);
  return root_ != 0;
}

Ref SiteTree::parent_line(NodeId stack) const { return stack == 0 ? root_ : stack / kNodesPerLine; }

SiteTree::Place SiteTree::place_of_frame(NodeId caller, Ref source, uint64_t place) const {
  return {parent_line(caller), hash_of(uint64_t{caller} << 32 | source, place)};
}

SiteTree::Place SiteTree::place_of_cell(const CellKey& key) const {
  return {parent_line(key.stack),
          hash_of(uint64_t{key.stack} << 32 | index_of(key.kind) << 16 | key.flags, key.during)};
}

std::optional<Stack> SiteTree::find_callee(Stack caller, const Frame& frame) const {
  if (caller.node != caller.last_of_run && is_callee(caller.node + 1, caller, frame))
    return Stack{caller.node + 1, caller.last_of_run};
  const auto [parent, hash] = place_of_frame(caller.node, frame.source, frame.place);
  const Ref ref = find_child(parent, hash, format::Type::nodes,
                             [&](Ref run) { return is_callee(first_of_run(run), caller, frame); });
  if (ref == 0) return std::nullopt;
  const auto count = static_cast<NodeId>(at<Nodes>(ref).count);
  return Stack{first_of_run(ref), first_of_run(ref) + count - 1};
}

// Adds the record to the index. If that fails the record is released, since a sweep would not know
// that it needs its parent's frames.
bool SiteTree::adopt(Ref ref, Place place) {
  Ref* older = older_records.make(ref);
  if (older == nullptr || !record_index.add(place.parent, place.hash, ref)) {
    note_trouble(format::kNoMemory, ENOMEM);
    release(ref);
    return false;
  }
  *older = std::exchange(newest_, ref);
  new_lines_ += load_head(ref).lines;
  return true;
}

bool SiteTree::add_run(Stack caller, std::span<Frame> frames) {
  const Ref ref = claim(sizeof(Nodes) + frames.size() * sizeof(Node));
  if (ref == 0) return false;
  auto& record = at<Nodes>(ref);
  record.count = frames.size();
  const NodeId first = first_of_run(ref);
  const auto last = static_cast<NodeId>(first + frames.size() - 1);
  for (NodeId index = 0; index < frames.size(); ++index) {
    Frame& frame = frames[index];
    format::tail_of<Node>(&record)[index] = {index == 0 ? caller.node : first + index - 1,
                                             frame.source, frame.place};
    frame.stack = {first + index, last};
  }
  commit(ref, format::Type::nodes);
  return adopt(ref, place_of_frame(caller.node, frames.front().source, frames.front().place));
}

bool SiteTree::intern_frames(Stack outer, std::span<Frame> frames) {
  if (!has_root()) return false;
  while (!frames.empty()) {
    const std::optional<Stack> known = find_callee(outer, frames.front());
    const size_t count = known ? 1 : std::min(frames.size(), kLongestRun);
    if (known) frames.front().stack = *known;
    if (!known && !add_run(outer, frames.first(count))) return false;
    outer = frames[count - 1].stack;
    frames = frames.subspan(count);
  }
  return true;
}

Site SiteTree::cell_for(const CellKey& key, Tick now) {
  if (!has_root()) return {overflow_cell(key.kind), Lookup::found};
  const Place place = place_of_cell(key);
  const Ref known = find_child(place.parent, place.hash, format::Type::cell,
                               [&](Ref ref) { return key_of_cell(ref) == key; });
  if (known != 0) {
    at<Cell>(known).head.cell.is_idle = 0;
    return {known, Lookup::found};
  }
  const Ref ref = make_cell(key, slot_, now);
  if (ref == 0 || !adopt(ref, place)) return {overflow_cell(key.kind), Lookup::found};
  return {ref, Lookup::stored};
}

bool SiteTree::release_if_dead(Ref ref, Tick now) {
  const format::Head head = load_head(ref);
  Place place{};
  if (head.type == format::Type::cell) {
    Cell& cell = at<Cell>(ref);
    // A sweep empties the caches, so any use since the last one went through cell_for().
    const bool forgettable = is_forgettable(ref, now);
    if (std::exchange(cell.head.cell.is_idle, forgettable) == 0 || !forgettable) return false;
    place = place_of_cell(key_of_cell(ref));
  } else {
    LEAKLINE_CHECK(head.type == format::Type::nodes);
    for (Ref line = ref; line < ref + head.lines; ++line) {
      if (record_index.has_children(line)) return false;
    }
    const Node& first = node_at(first_of_run(ref));
    place = place_of_frame(first.caller, first.source, first.place);
  }
  record_index.remove(place.parent, place.hash, ref);
  head.type == format::Type::cell ? release_cell(ref) : release(ref);
  return true;
}

bool SiteTree::maybe_sweep(Tick now) {
  if (new_lines_ < kFewestLinesWorthASweep || now < swept_at_ + kTicksBetweenSweeps ||
      new_lines_ < std::max(kLinesBetweenSweeps / tree_count.load(kRelaxed), kept_lines_ / 2) ||
      keeps_everything.load(kRelaxed))
    return false;
  // Before and after, so that a reader can tell whether it met any part of a sweep.
  atomically(header().sweeps).fetch_add(1);
  kept_lines_ = new_lines_ = 0;
  for (Ref* link = &newest_; *link != 0;) {
    const Ref older = older_records[*link];
    if (release_if_dead(*link, now)) {
      *link = older;
    } else {
      kept_lines_ += load_head(*link).lines;
      link = &older_records[*link];
    }
  }
  atomically(header().sweeps).fetch_add(1);
  swept_at_ = now;
  epoch_ = mix(epoch_, 1);
  return true;
}

}  // namespace leakline::ledger
