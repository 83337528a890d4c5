#include "interpose/stack/trail.h"

#include "interpose/stack/capture.h"
#include "interpose/stack/names.h"
#include "interpose/sys/linking.h"

namespace leakline::stack {
namespace {

using format::NodeId;

// Writes a new stack over the trail, outermost first. As long as the two agree, nothing needs
// naming or looking up.
class Retrace {
 public:
  Retrace(Trail& trail, size_t kept) : trail_(trail), size_(kept), shared_(kept) {}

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

  // Nothing if there is no room.
  std::optional<NodeId> intern() {
    const auto stack_of = [&](size_t size) {
      return size == 0 ? ledger::Stack{} : trail_.frames[size - 1].stack;
    };
    const ledger::Interned outcome =
        ledger::intern_frames(stack_of(shared_), {&trail_.frames[shared_], size_ - shared_});
    const bool stored = outcome != ledger::Interned::no_room;
    trail_.was_stored_anew = outcome == ledger::Interned::stored;
    trail_.size = stored ? size_ : 0;
    return stored ? std::optional(stack_of(size_).node) : std::nullopt;
  }

 private:
  bool follows(uint64_t key) {
    if (shared_ != size_ || size_ >= trail_.size || trail_.frames[size_].key != key) return false;
    shared_ = ++size_;
    return true;
  }

  Trail& trail_;
  size_t size_;
  size_t shared_;
  uint64_t unloads_ = unload_count();
  ModuleRef module_;
};

// Orders the managed frames innermost first across runtimes. One whose native frame is unknown,
// as when the walk stopped short, goes outside all native frames, at index 0.
void assign_hosts(Capture& capture) {
  const auto native = capture.native.frames();
  size_t host = native.size();
  for (size_t i = 0; i < capture.managed_count; ++i) {
    ManagedFrame frame = capture.managed[i];
    if (i > 0 && frame.anchor < capture.managed[i - 1].anchor) host = native.size();
    const auto holds_anchor = [&](size_t index) {
      return frame.anchor == native[index].sp ||
             (index > 0 && Span{native[index].sp, native[index - 1].sp}.contains(frame.anchor));
    };
    while (host > 0 && !holds_anchor(host - 1)) --host;
    frame.host = host;
    size_t place = i;
    for (; place > 0 && capture.managed[place - 1].host < frame.host; --place) {
      capture.managed[place] = capture.managed[place - 1];
    }
    capture.managed[place] = frame;
  }
}

}  // namespace

std::optional<NodeId> intern_stack(Capture& capture, size_t known) {
  assign_hosts(capture);
  const auto native = capture.native.frames();
  Trail& trail = capture.trail;
  trail.managed_hash = capture.managed_hash;
  Retrace path(trail, known == 0 ? 0 : trail.stops[known - 1].frames);
  if (known == 0) trail.managed_depth = capture.managed_count == 0 ? 0 : capture.managed[0].host;
  size_t managed = capture.managed_count;
  const auto add_managed = [&](size_t host) {
    while (managed > 0 && capture.managed[managed - 1].host == host)
      path.add(capture.managed[--managed]);
  };
  add_managed(0);
  for (size_t index = known; index < native.size(); ++index) {
    const NativeFrame& frame = native[index];
    const bool hosts = managed > 0 && capture.managed[managed - 1].host == index + 1;
    const bool replaced =
        hosts &&
        (frame.is_generated() ||
         runtime_of(capture.managed[managed - 1].language)->interpreter.contains(frame.pc));
    if (!replaced && !sys::landmarks.self.contains(frame.pc)) path.add(frame);
    add_managed(index + 1);
    trail.stops[index] = {frame.hash, path.size()};
  }
  const auto stack = path.intern();
  trail.depth = stack ? native.size() : 0;
  return stack;
}

// The JVM's and Julia's frames are not all in the managed hash, so those start from the outside.
size_t count_known_frames(const Capture& capture) {
  const Trail& trail = capture.trail;
  const uint32_t others =
      attached_runtimes.load(kRelaxed) & ~(1U << static_cast<int>(Language::python));
  if (capture.managed_hash != trail.managed_hash || others != 0) return 0;
  const auto native = capture.native.frames();
  size_t known = std::min(native.size(), trail.depth);
  while (known > 0 && native[known - 1].hash != trail.stops[known - 1].native_hash) --known;
  return known >= trail.managed_depth ? known : 0;
}

}  // namespace leakline::stack
