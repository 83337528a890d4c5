// The collector keeps its garbage in a list whose head is on its stack, and clears the first object
// again and again. No other thread can reach those objects, so we may read them while it waits.
#include "interpose/runtimes/python/garbage.h"

#include "interpose/runtimes/python/code.h"
#include "interpose/sys/memory.h"
#include "interpose/sys/side_stack.h"

namespace leakline::python {
namespace {

// These are the same from 3.8 to 3.15, in builds with a GIL.
constexpr size_t kLinkBytes = 16;  // the next and the previous, just before the object
constexpr uintptr_t kLinkFlags = 3;
constexpr uintptr_t kIsBeingCollected = 2;
constexpr size_t kTypeFlags = 168;
constexpr size_t kTypeTraverse = 184;
constexpr size_t kTypeBase = 256;
constexpr size_t kTypeDict = 264;
constexpr uintptr_t kIsImmutable = 1 << 8;  // from 3.10, on the types of C code
constexpr uintptr_t kIsClass = 1 << 9;
constexpr uintptr_t kIsMetaclass = uintptr_t{1} << 31;

constinit Span cpython;

uintptr_t next_link(uintptr_t link) { return peek(link) & ~kLinkFlags; }
uintptr_t previous_link(uintptr_t link) { return peek(link + sizeof link) & ~kLinkFlags; }
uintptr_t type_of(uintptr_t object) { return peek(object + layout.object_type); }
std::string_view type_name_of(uintptr_t object) {
  return pointer_to<char>(peek(type_of(object) + layout.type_name));
}

bool is_head_of_garbage(uintptr_t link) {
  const uintptr_t first = next_link(link);
  const uintptr_t last = previous_link(link);
  return first != link && (first | last) % sizeof link == 0 &&
         sys::is_readable({first, first + kLinkBytes}) && previous_link(first) == link &&
         (peek(first + sizeof link) & kIsBeingCollected) != 0 && sys::is_readable(last) &&
         next_link(last) == link;
}

// 0 if there is none.
uintptr_t find_head_of_garbage() {
  constexpr size_t kDeepestDeallocation = 64 << 10;
  const auto here = address_of(__builtin_frame_address(0));
  stack::StackMemory memory{};
  if (!memory.begin_walk(here)) return 0;
  for (uintptr_t link = here;
       link < here + kDeepestDeallocation && memory.is_own(link + kLinkBytes);
       link += sizeof link) {
    if (is_head_of_garbage(link)) return link;
  }
  return 0;
}

// Whether we can list the object's referents. That takes its tp_traverse, which we call only if it
// is CPython's own code and not an extension's.
bool is_transparent(uintptr_t object) {
  for (uintptr_t type = type_of(object); type != 0; type = peek(type + kTypeBase)) {
    const uintptr_t traverse = peek(type + kTypeTraverse);
    if (traverse != 0 && !cpython.contains(traverse)) return false;
  }
  return peek(type_of(object) + kTypeTraverse) != 0;
}

void for_each_referent(uintptr_t object, Callback<uintptr_t> visit) {
  using Visitor = int(void*, void*);
  auto* traverse = pointer_to<int(void*, Visitor*, void*)>(peek(type_of(object) + kTypeTraverse));
  Visitor* visitor = [](void* referent, void* callback) {
    (*static_cast<Callback<uintptr_t>*>(callback))(address_of(referent));
    return 0;
  };
  traverse(pointer_to(object), visitor, &visit);
}

// For a function, a frame or a generator; otherwise 0.
uintptr_t code_run_by(uintptr_t object) {
  const std::string_view type = type_name_of(object);
  uintptr_t code = 0;
  if ((peek(type_of(object) + kTypeFlags) & kIsClass) != 0 ||
      (type != "function" && type != "frame" && type != "generator" && type != "coroutine"))
    return code;
  for_each_referent(object, [&](uintptr_t referent) {
    if (code == 0 && is_code(referent)) code = referent;
  });
  return code == 0 || is_generated(code) ? 0 : code;
}

// Code that shows who wrote the object. A class of the user's may have a library's decorators.
uintptr_t code_behind(uintptr_t object) {
  if ((peek(type_of(object) + kTypeFlags) & kIsClass) == 0) return code_run_by(object);
  uintptr_t best = 0;
  if (const uintptr_t attributes = peek(type_of(object) + kTypeDict)) {
    for_each_referent(attributes, [&](uintptr_t attribute) {
      const uintptr_t code = code_run_by(attribute);
      if (code != 0 && (best == 0 || origin_of(code) == CodeOrigin::user)) best = code;
    });
  }
  return best;
}

// The garbage as a graph, in which node 0 is being cleared and so has no edges. Valid when zeroed.
class Garbage {
 public:
  void read(uintptr_t head) {
    for (uintptr_t link = next_link(head); link != head && count_ < kMostNodes;
         link = next_link(link)) {
      objects_[count_] = link + kLinkBytes;
      place_of(link + kLinkBytes) = ++count_;
    }
    for (uint16_t from = 1; from < count_; ++from) {
      if (!is_transparent(objects_[from])) continue;
      for_each_referent(objects_[from], [&](uintptr_t referent) {
        const uint16_t place = place_of(referent);
        if (place != 0 && edge_count_ < edges_.size())
          edges_[edge_count_++] = {from, static_cast<uint16_t>(place - 1)};
      });
    }
  }

  // Visits the objects that lead to node 0, and says of node 0 whether it may be in the cycle.
  void for_each_keeper(Callback<uintptr_t> visit, Callback<uintptr_t, bool> visit_first) {
    keeps_[0] = true;
    for (int round = 0; round < kMostRounds && mark_keepers();) ++round;
    for (uint16_t node = 1; node < count_; ++node) {
      if (keeps_[node]) visit(objects_[node]);
    }
    visit_first(objects_[0], is_transparent(objects_[0]) && !keepers_have_a_cycle());
  }

 private:
  static constexpr uint16_t kMostNodes = 1 << 15;
  static constexpr int kMostRounds = 32;
  using Marks = std::array<bool, kMostNodes>;
  struct Edge {
    uint16_t from;
    uint16_t to;
  };

  // Holds one more than the object's node, or 0.
  uint16_t& place_of(uintptr_t object) {
    for (size_t at = hash_of(object);; ++at) {
      uint16_t& place = places_[at % places_.size()];
      if (place == 0 || objects_[place - 1] == object) return place;
    }
  }

  // True if it found more.
  bool mark_keepers() {
    bool found = false;
    for (const auto [from, to] : std::span(edges_.data(), edge_count_)) {
      if (keeps_[to] && !keeps_[from]) keeps_[from] = found = true;
    }
    return found;
  }

  // Each round drops the keepers that point to no other, which in the end leaves only cycles.
  bool keepers_have_a_cycle() {
    keeps_[0] = false;
    for (int round = 0; round < kMostRounds; ++round) {
      remains_.fill(false);
      for (const auto [from, to] : std::span(edges_.data(), edge_count_))
        remains_[from] = remains_[from] || (keeps_[from] && keeps_[to]);
      if (std::ranges::find(remains_, true) == remains_.end()) return false;
      if (remains_ == keeps_) break;
      keeps_ = remains_;
    }
    return true;
  }

  uint16_t count_;
  size_t edge_count_;
  std::array<uintptr_t, kMostNodes> objects_;
  std::array<uint16_t, size_t{2} * kMostNodes> places_;
  std::array<Edge, size_t{8} * kMostNodes> edges_;
  Marks keeps_;
  Marks remains_;
};

// Collects one function for each file. The report decides which are the user's, so those that seem
// to be a library's are kept too, but may take only half of the room.
class Members {
 public:
  explicit Members(std::span<format::Ref> functions) : functions_(functions) {}

  void add(uintptr_t code) {
    if (code == 0 || count_ == std::min(functions_.size(), files_.size())) return;
    const uintptr_t file = peek(code + layout.code_file);
    if (std::ranges::find(files_, file) != files_.end() ||
        (origin_of(code) != CodeOrigin::user && ++of_libraries_ > functions_.size() / 2))
      return;
    files_[count_] = file;
    functions_[count_++] = locate_in_code(code, 0).function;
  }

 private:
  std::span<format::Ref> functions_;
  std::array<uintptr_t, 16> files_{};
  size_t count_ = 0;
  size_t of_libraries_ = 0;
};

}  // namespace

void prepare_for_garbage(Span interpreter) { cpython = interpreter; }

// The block may hold anything, so its own words are tested before one is followed.
bool is_dead_class(Span block) {
  constexpr size_t kSmallestClass = 800;
  constexpr size_t kLargestClass = 4096;
  const size_t bytes = block.end - block.begin;
  const uintptr_t object = block.begin + kLinkBytes;
  if (layout.free_threaded || bytes < kSmallestClass || bytes > kLargestClass ||
      !sys::is_readable({object, object + kTypeDict}) || peek<uint32_t>(object) != 0 ||
      (peek(object + kTypeFlags) & kIsClass) == 0)
    return false;
  const auto is_metaclass = [](uintptr_t type) {
    return type % sizeof type == 0 && sys::is_readable({type, type + kTypeDict}) &&
           (peek(type + kTypeFlags) & kIsMetaclass) != 0;
  };
  const uintptr_t metaclass = type_of(object);
  return is_metaclass(metaclass) && is_metaclass(type_of(metaclass)) &&
         (peek(metaclass + kTypeFlags) & (kIsClass | kIsImmutable)) != kIsClass;
}

bool name_cycle_members(std::span<format::Ref> functions) {
  const uintptr_t head = layout.free_threaded ? 0 : find_head_of_garbage();
  auto* garbage =
      head == 0 ? nullptr
                : static_cast<Garbage*>(sys::map_region(sizeof(Garbage), sys::Lifetime::process));
  if (garbage == nullptr) return false;
  sys::on_side_stack([&] {
    Members members(functions);
    garbage->read(head);
    garbage->for_each_keeper(
        [&](uintptr_t keeper) { members.add(code_behind(keeper)); },
        [&](uintptr_t first, bool may_be_in_cycle) {
          // The object being cleared may be only referenced by the cycle, as a library's tensor or
          // frame often is. So it is listed only if it may be in the cycle, or is the user's.
          const uintptr_t code = code_behind(first);
          if (code != 0 && (may_be_in_cycle || origin_of(code) == CodeOrigin::user))
            members.add(code);
        });
  });
  sys::unmap_region(garbage);
  return true;
}

}  // namespace leakline::python
