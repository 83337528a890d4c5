#include "interpose/stack/intern.h"

#include "interpose/loader/linking.h"
#include "interpose/stack/capture.h"
#include "interpose/stack/names.h"

namespace leakline::stack {
namespace {

using format::NodeId;

// Writes a new stack over the trail, outermost first. As long as the two agree, nothing needs
// naming or looking up.
class Retrace {
 public:
  Retrace(LastInternedStack& trail, size_t kept) : trail_(trail), size_(kept), shared_(kept) {}

  void add(const NativeFrame& frame) {
    const uint64_t key = frame.pc ^ unloads_ << arch::kAddressBits;
    if (follows(key)) return;
    if (!module_.span.contains(frame.pc - 1)) module_ = module_at(frame.pc - 1);
    trail_.frames[size_++] = {key, frame.pc - module_.base, module_.ref, {}};
  }

  void add(const ManagedFrame& frame) {
    if (follows(frame.key)) return;
    const Location location = location_of(frame);
    if (location.function != 0)
      trail_.frames[size_++] = {frame.key, location.line, location.function, {}};
  }

  [[nodiscard]] size_t size() const { return size_; }

  InternedStack intern() {
    const auto stack_of = [&](size_t size) {
      return size == 0 ? ledger::Stack{} : trail_.frames[size - 1].stack;
    };
    const ledger::Interned outcome =
        ledger::intern_frames(stack_of(shared_), {&trail_.frames[shared_], size_ - shared_});
    trail_.size = outcome == ledger::Interned::no_room ? 0 : size_;
    return {stack_of(trail_.size).node, outcome};
  }

 private:
  bool follows(uint64_t key) {
    if (shared_ != size_ || size_ >= trail_.size || trail_.frames[size_].key != key) return false;
    shared_ = ++size_;
    return true;
  }

  LastInternedStack& trail_;
  size_t size_;
  size_t shared_;
  uint64_t unloads_ = unload_count();
  ModuleRef module_;
};

// Orders the managed frames innermost first across runtimes. One whose native frame is unknown,
// as when the walk stopped short, goes outside all native frames, at index 0.
void assign_hosts(std::span<ManagedFrame> managed, std::span<const NativeFrame> native) {
  size_t host = native.size();
  for (size_t i = 0; i < managed.size(); ++i) {
    const uintptr_t anchor = managed[i].anchor;
    if (i > 0 && anchor < managed[i - 1].anchor) host = native.size();
    const auto holds_anchor = [&](size_t index) {
      return anchor == native[index].sp ||
             (index > 0 && Span{native[index].sp, native[index - 1].sp}.contains(anchor));
    };
    while (host > 0 && !holds_anchor(host - 1)) --host;
    managed[i].host = host;
    for (size_t place = i; place > 0 && managed[place - 1].host < host; --place)
      std::swap(managed[place], managed[place - 1]);
  }
}

// The JVM's and Julia's frames are not all in the managed hash, so those start from the outside.
size_t count_same_native_frames(const Capture& capture) {
  if ((capture.runtimes & ~bit_of(Language::python)) != 0) return 0;
  const auto native = capture.native.frames();
  size_t same = std::min(native.size(), capture.trail.depth);
  while (same > 0 && native[same - 1].hash != capture.trail.stops[same - 1].native_hash) --same;
  return same;
}

uint64_t key_in_trail(const ManagedFrame& frame) { return frame.key + frame.anchor; }

// How many of the outer native frames are the trail's and still run the trail's managed frames.
size_t count_unchanged_frames(const Capture& capture) {
  const LastInternedStack& trail = capture.trail;
  const size_t most = std::min<size_t>(capture.managed_count, trail.managed_count);
  size_t same = 0;
  while (same < most && key_in_trail(capture.managed[capture.managed_count - 1 - same]) ==
                            trail.managed_keys[same])
    ++same;
  size_t unchanged = count_same_native_frames(capture);
  while (trail.stop_after(unchanged).managed > same) --unchanged;
  return unchanged;
}

struct Change {
  size_t kept;                      // of the trail's native frames
  std::span<ManagedFrame> managed;  // those further in, with their hosts
};

Change find_change(Capture& capture) {
  for (size_t kept = count_unchanged_frames(capture);;) {
    const std::span managed(capture.managed.data(),
                            capture.managed_count - capture.trail.stop_after(kept).managed);
    assign_hosts(managed, capture.native.frames());
    if (kept == 0 || managed.empty() || managed.back().host > kept) return {kept, managed};
    // That native frame runs more managed frames than it did.
    kept = std::max(managed.back().host, 1U) - 1;
  }
}

}  // namespace

InternedStack intern_stack(Capture& capture, size_t known) {
  const auto native = capture.native.frames();
  const Change change = known == 0 ? find_change(capture) : Change{known, {}};
  LastInternedStack& trail = capture.trail;
  const LastInternedStack::Stop start = trail.stop_after(change.kept);
  trail.managed_hash = capture.managed_hash;
  trail.managed_count = start.managed;
  Retrace path(trail, start.frames);
  auto managed = change.managed.rbegin();
  const auto is_host = [&](size_t host) {
    return managed != change.managed.rend() && managed->host == host;
  };
  const auto add_managed = [&](size_t host) {
    for (; is_host(host); ++managed) {
      path.add(*managed);
      trail.managed_keys[trail.managed_count++] = key_in_trail(*managed);
    }
  };
  add_managed(0);
  for (size_t index = change.kept; index < native.size(); ++index) {
    const NativeFrame& frame = native[index];
    const bool replaced =
        is_host(index + 1) &&
        (frame.is_generated() || runtime_of(managed->language).interpreter.contains(frame.pc));
    if (!replaced && !loader::landmarks.self.contains(frame.pc)) path.add(frame);
    add_managed(index + 1);
    trail.stops[index] = {frame.hash, static_cast<uint32_t>(path.size()), trail.managed_count};
  }
  const InternedStack stack = path.intern();
  trail.depth = stack.outcome == ledger::Interned::no_room ? 0 : native.size();
  return stack;
}

size_t count_known_frames(const Capture& capture) {
  const LastInternedStack& trail = capture.trail;
  if (capture.managed_hash != trail.managed_hash) return 0;
  const size_t known = count_same_native_frames(capture);
  return trail.stop_after(known).managed == trail.managed_count ? known : 0;
}

}  // namespace leakline::stack
