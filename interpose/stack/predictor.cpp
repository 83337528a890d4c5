#include "interpose/stack/predictor.h"

#include <limits>

#include "interpose/format/hash.h"
#include "interpose/stack/rules.h"
#include "interpose/sys/memory.h"

namespace leakline::stack {
namespace {

using Stack = StackPredictor::Stack;
using Place = uint16_t;

constexpr size_t kUnit = alignof(Stack);
constexpr size_t kPlacesPerUnit = kUnit / sizeof(Place);
constexpr uint32_t kUnits = 1 << 16;
constexpr int32_t kChecksPerWalk = 3;
constexpr int32_t kMostWastedChecks = 1024;

// Each thread's store takes a mapping of its own, so only this many threads get one.
constexpr uint64_t kMostStores = 256;
LEAKLINE_PER_PROCESS std::atomic<uint64_t> stores = 0;

// A polynomial in four lanes, so that no multiplication waits for another.
uint64_t fingerprint_of(const Stack& stack, uintptr_t fp) {
  constexpr uint64_t kBase = 0xd1342543de82ef95;
  constexpr uint64_t kLaneBase = 0x9E3779B97F4A7C15;
  const auto* words = pointer_to<const uint64_t>(stack.sp);
  const Place* place = format::tail_of<Place>(&stack);
  const Place* const end = place + stack.places;
  std::array<uint64_t, 4> lanes = {(stack.needs_fp ? fp : 0) * kBase, unload_count() * kBase};
  do {
#pragma GCC unroll 8
    for (size_t index = 0; index < kPlacesPerUnit; ++index) {
      uint64_t& lane = lanes[index % lanes.size()];
      lane = (lane + words[place[index]]) * kBase;
    }
    place += kPlacesPerUnit;
  } while (place != end);
  return ((lanes[0] * kLaneBase + lanes[1]) * kLaneBase + lanes[2]) * kLaneBase + lanes[3];
}

bool starts_at(const Stack& stack, const arch::CallSite& start) {
  return stack.sp == start.sp && stack.pc == start.pc;
}

// The unwinder's hash is of the return addresses alone.
uint64_t key_of(const NativeFrame& start) { return start.hash + start.sp; }

}  // namespace

// A stack's id is its offset in units. Stack 0 stays zeroed, and so matches nothing.
struct StackPredictor::Store {
  std::array<Id, 16384> ids_by_key;      // under key_of(), and under the fingerprint
  std::array<uint8_t, 16384> sightings;  // bits of the hash that last missed each of those
  std::array<Latest, 1024> ids_by_start;
  std::array<std::array<char, kUnit>, kUnits> units;
};

Stack& StackPredictor::at(Id id) const {
  return *pointer_to<Stack>(address_of(&store_->units[id]));
}

StackPredictor::Id& StackPredictor::id_for(uint64_t key) const {
  return store_->ids_by_key[hash_of(key) % store_->ids_by_key.size()];
}

StackPredictor::Latest& StackPredictor::latest_from(uintptr_t pc, uintptr_t sp) const {
  return store_->ids_by_start[mix(pc, sp << 16) % store_->ids_by_start.size()];
}

// Returns the id of the current stack, or 0. That is `guess` itself, or a known stack whose words
// lie at the same places, as when the two differ only in the line of some call.
StackPredictor::Id StackPredictor::check(Id guess, const arch::CallSite& start) {
  // With the same sp, every place is on this thread's own stack and so can be read.
  if (!starts_at(at(guess), start)) return 0;
  const uint64_t fingerprint = fingerprint_of(at(guess), start.fp);
  const Id id = fingerprint == at(guess).fingerprint ? guess : id_for(fingerprint);
  const Stack& stack = at(id);
  const bool holds =
      fingerprint == stack.fingerprint &&
      (id == guess || (starts_at(stack, start) && fingerprint_of(stack, start.fp) == fingerprint));
  wasted_checks_ = std::max(wasted_checks_ + (holds ? -kChecksPerWalk : 1), 0);
  return holds ? id : 0;
}

Stack* StackPredictor::follow(Id id) {
  last_ = id;
  return &at(id);
}

Stack* StackPredictor::link_and_follow(Id previous, Id id) {
  if (previous != 0) at(previous).next = {id, at(previous).next[0]};
  return follow(id);
}

[[gnu::noinline]] Stack* StackPredictor::predict_by_start(const arch::CallSite& start) {
  if (store_ == nullptr || is_resting()) return nullptr;
  const Latest latest = latest_from(start.pc, start.sp);
  const auto tried = at(last_).next;
  for (const Id guess : latest) {
    const Id id = guess == tried[0] || guess == tried[1] ? 0 : check(guess, start);
    if (id != 0) return link_and_follow(last_, id);
  }
  return nullptr;
}

Stack* StackPredictor::predict(const arch::CallSite& start) {
  for (size_t choice = 0; last_ != 0 && choice < at(last_).next.size(); ++choice) {
    Stack& last = at(last_);
    const Id id = check(last.next[choice], start);
    if (id == 0) continue;
    // The second guess becomes the first only when it is right twice in a row, so the end of an
    // inner loop does not change the order.
    if (id != last.next[0])
      last.next = id == last.next[1] && last.was_exception ? std::array{id, last.next[0]}
                                                           : std::array{last.next[0], id};
    last.was_exception = id != last.next[0];
    return follow(id);
  }
  return predict_by_start(start);
}

// 0 if a word lies too far from sp for a Place to hold the distance, or if the store was full.
StackPredictor::Id StackPredictor::add(const Unwinder& unwinder) {
  const auto words = unwinder.words();
  const NativeFrame& start = unwinder.frames().back();
  const size_t places = round_up(words.size(), kPlacesPerUnit);
  const size_t units = (sizeof(Stack) + places * sizeof(Place)) / kUnit;
  const uint32_t id = std::max<uint32_t>(used_units_, sizeof(Stack) / kUnit);
  if (id + units > kUnits) {
    forget_thread();
    return 0;
  }
  Stack& stack = at(id);
  Place* place = format::tail_of<Place>(&stack);
  for (const StackWord& word : words) {
    const uintptr_t distance = (word.address - start.sp) / sizeof word.value;
    if (distance > std::numeric_limits<Place>::max()) return 0;
    *place++ = distance;
  }
  std::fill_n(place, places - words.size(), place[-1]);
  stack = {};
  stack.pc = start.pc;
  stack.sp = start.sp;
  stack.hash = start.hash;
  stack.places = places;
  stack.depth = unwinder.frames().size();
  stack.needs_fp = start.needs_fp;
  stack.fingerprint = fingerprint_of(stack, start.fp);
  used_units_ = id + units;
  return id;
}

void StackPredictor::learn(const Unwinder& unwinder) {
  if (!uses(Accelerator::predictor)) return;
  const Id previous = std::exchange(last_, 0);
  if (wasted_checks_ > kMostWastedChecks) rested_walks_ = wasted_checks_ = 0;
  if (is_resting()) {
    ++rested_walks_;
    return;
  }
  if (unwinder.words().empty()) return;
  if (store_ == nullptr && stores.fetch_add(1, kRelaxed) < kMostStores)
    store_ = sys::allocate<Store>();
  if (store_ == nullptr) return forget_thread();
  const NativeFrame& start = unwinder.frames().back();
  Id& id = id_for(key_of(start));
  if (at(id).hash != start.hash || at(id).sp != start.sp) {
    // Many stacks are never seen again, so one is kept only at its second sighting.
    const auto mark = static_cast<uint8_t>(start.hash >> 56);
    if (std::exchange(store_->sightings[&id - store_->ids_by_key.data()], mark) != mark) return;
    id = add(unwinder);
    if (id == 0) return;
  }
  Latest& latest = latest_from(start.pc, start.sp);
  if (id != latest[0]) latest = {id, latest[0], latest[1], latest[2]};
  id_for(link_and_follow(previous, id)->fingerprint) = id;
}

void StackPredictor::forget_thread() {
  if (used_units_ != 0) {
    store_->ids_by_key = {};
    store_->ids_by_start = {};
  }
  used_units_ = rested_walks_ = last_ = 0;
}

}  // namespace leakline::stack
