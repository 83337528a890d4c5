#include "interpose/ledger/stacks.h"

#include "interpose/format/hash.h"
#include "interpose/ledger/child_records.h"

namespace leakline::ledger {
namespace {

using format::Node;
using format::NodeId;
using format::Nodes;

// The record's own head takes the first place.
constexpr NodeId first_of_run(Ref ref) { return ref * kNodesPerLine + 1; }

bool is_callee(NodeId id, Stack caller, const Frame& frame) {
  const Node& node = (&at<Node>(line_of(id)))[id % kNodesPerLine];
  return node.place == frame.place && node.source == frame.source && node.caller == caller.node;
}

uint64_t callee_hash(Stack caller, const Frame& frame) {
  return mix(uint64_t{caller.node} << 32 | frame.source, frame.place * 0x9E3779B97F4A7C15);
}

std::optional<Stack> find_callee(Stack caller, const Frame& frame) {
  if (caller.node != caller.last_of_run && is_callee(caller.node + 1, caller, frame))
    return Stack{caller.node + 1, caller.last_of_run};
  const Ref ref =
      find_attached(line_of(caller.node), callee_hash(caller, frame), format::Type::nodes,
                    [&](Ref run) { return is_callee(first_of_run(run), caller, frame); });
  if (ref == 0) return std::nullopt;
  const auto count = static_cast<NodeId>(at<Nodes>(ref).count);
  return Stack{first_of_run(ref), first_of_run(ref) + count - 1};
}

bool add_run(Stack caller, std::span<Frame> frames) {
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
  attach(line_of(caller.node), callee_hash(caller, frames.front()), ref);
  return true;
}

}  // namespace

Interned intern_frames(Stack outer, std::span<Frame> frames) {
  for (; !frames.empty(); frames = frames.subspan(1)) {
    const std::optional<Stack> known = find_callee(outer, frames.front());
    if (!known) return add_run(outer, frames) ? Interned::stored : Interned::no_room;
    frames.front().stack = outer = *known;
  }
  return Interned::found;
}

}  // namespace leakline::ledger
