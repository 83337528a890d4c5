#include "interpose/stack/capture.h"

#include "interpose/stack/names.h"
#include "interpose/sys/linking.h"
#include "interpose/sys/side_stack.h"
#include "interpose/tables/hash.h"
#include "interpose/tables/intern_index.h"
#include "interpose/tables/lossy_cache.h"

namespace leakline::stack {
namespace {

using format::Node;
using format::NodeId;
using format::Ref;

constexpr std::array<Language, 3> kManaged = {Language::python, Language::jvm, Language::julia};

// Keyed by raw addresses, which are quick to hash but change as code is unloaded or recompiled.
LEAKLINE_PER_PROCESS LossyCache<14> cells_by_raw_stack;
// Keyed by modules, offsets, functions and lines, which do not.
LEAKLINE_PER_PROCESS InternIndex nodes_by_path;

// The part of a stack that lies inside a known one, in the ledger's terms and outermost first.
class Branch {
 public:
  explicit Branch(uint64_t root) : root_(root) {}

  void add(Ref source, uint64_t place) {
    hashes_[size_] = mix(hash(), source, place);
    nodes_[size_++] = {0, source, place};
  }
  [[nodiscard]] uint64_t hash() const { return size_ == 0 ? root_ : hashes_[size_ - 1]; }

  // Stores the frames that no earlier stack shares. Nothing if there is no room, or if the index
  // has dropped the root.
  std::optional<NodeId> intern() {
    size_t shared = size_;
    NodeId last = 0;
    while (shared > 0 && (last = nodes_by_path.find(hashes_[shared - 1])) == 0) --shared;
    if (shared == 0 && root_ != 0 && (last = nodes_by_path.find(root_)) == 0) return std::nullopt;
    if (shared == size_) return last;
    const size_t count = size_ - shared;
    const Ref ref = ledger::claim(sizeof(format::Nodes) + count * sizeof(Node));
    if (ref == 0) return std::nullopt;
    auto& record = ledger::at<format::Nodes>(ref);
    record.count = count;
    const NodeId first = ref * (format::kLine / sizeof(Node)) + 1;
    for (size_t i = 0; i < count; ++i) {
      nodes_[shared + i].caller = std::exchange(last, first + i);
      format::tail_of<Node>(&record)[i] = nodes_[shared + i];
    }
    ledger::commit(ref, format::Type::nodes);
    for (size_t i = 0; i < count; ++i) nodes_by_path.insert(hashes_[shared + i], first + i);
    return last;
  }

 private:
  uint64_t root_;  // the hash of the known stack; 0 for none
  size_t size_ = 0;
  std::array<Node, format::kMaxFrames> nodes_;
  std::array<uint64_t, format::kMaxFrames> hashes_;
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

// The first `known` native frames are those of the trail, and hold all the managed frames.
std::optional<NodeId> intern_stack(Capture& capture, size_t known) {
  assign_hosts(capture);
  const auto native = capture.native.frames();
  Trail& trail = capture.trail;
  Branch branch(known == 0 ? 0 : trail.stops[known - 1].path_hash);
  if (known == 0) trail.managed_depth = capture.managed_count == 0 ? 0 : capture.managed[0].host;
  ModuleRef module;
  size_t managed = capture.managed_count;
  const auto add_managed = [&](size_t host) {
    for (; managed > 0 && capture.managed[managed - 1].host == host; --managed) {
      const ManagedFrame& frame = capture.managed[managed - 1];
      const Location location = runtime_of(frame.language)->locate(frame);
      if (location.function != 0) branch.add(location.function, location.line);
    }
  };
  add_managed(0);
  for (size_t index = known; index < native.size(); ++index) {
    const NativeFrame& frame = native[index];
    const bool hosts = managed > 0 && capture.managed[managed - 1].host == index + 1;
    const bool replaced =
        hosts &&
        (frame.generated ||
         runtime_of(capture.managed[managed - 1].language)->interpreter.contains(frame.pc));
    if (!replaced && !sys::landmarks.self.contains(frame.pc)) {
      if (!module.span.contains(frame.pc - 1)) module = module_at(frame.pc - 1);
      branch.add(module.ref, frame.pc - module.base);
    }
    add_managed(index + 1);
    trail.stops[index] = {frame.hash, branch.hash()};
  }
  const auto stack = branch.intern();
  trail.depth = stack ? native.size() : 0;
  return stack;
}

// Most new stacks differ from the thread's last new one only in their innermost native frames.
// The JVM's and Julia's frames are not all in the managed hash, so those start from the outside.
size_t count_known_frames(const Capture& capture, uint64_t managed_hash) {
  const Trail& trail = capture.trail;
  const uint32_t others =
      attached_runtimes.load(kRelaxed) & ~(1U << static_cast<int>(Language::python));
  if (managed_hash != trail.managed_hash || others != 0) return 0;
  const auto native = capture.native.frames();
  size_t known = std::min(native.size(), trail.depth);
  while (known > 0 && native[known - 1].hash != trail.stops[known - 1].native_hash) --known;
  return known >= trail.managed_depth ? known : 0;
}

[[gnu::noinline]] uint64_t collect_managed(Capture& capture) {
  uint64_t hash = 0;
  // A handler may have interrupted a runtime between two stores to its frames.
  if (capture.native.crossed_signal()) return hash;
  const Muted muted;
  for (const Language language : kManaged) {
    if (const Runtime* runtime = runtime_of(language)) hash = mix(hash, runtime->collect(capture));
  }
  return hash;
}

void complete_managed(Capture& capture) {
  if (capture.native.crossed_signal()) return;
  for (const Language language : kManaged) {
    const Runtime* runtime = runtime_of(language);
    if (runtime != nullptr && runtime->complete != nullptr) runtime->complete(capture);
  }
}

[[gnu::noinline]] Ref make_site(Capture& capture, SiteKey key, format::Tick now, uint64_t raw_hash,
                                uint64_t managed_hash) {
  const Muted muted;
  std::optional<NodeId> stack;
  const auto intern_from = [&](size_t known) {
    if (!sys::on_side_stack([&] { stack = intern_stack(capture, known); }))
      ledger::note_trouble(format::kNoMemory, ENOMEM);
  };
  if (const size_t known = count_known_frames(capture, managed_hash)) intern_from(known);
  if (!stack) {
    complete_managed(capture);
    capture.trail.managed_hash = managed_hash;
    intern_from(0);
  }
  const Ref overflow = ledger::overflow_cell(key.kind);
  const Ref cell = stack ? ledger::cell_for(key.kind, key.flags, *stack, key.slot, now) : overflow;
  if (cell != overflow) cells_by_raw_stack.insert(raw_hash, cell);
  return cell;
}

}  // namespace

Site find_site(Capture& capture, arch::CallSite start, SiteKey key, format::Tick now) {
  uint64_t hash = capture.native.walk(start);
  capture.managed_count = 0;
  const uint64_t managed_hash =
      attached_runtimes.load(kRelaxed) == 0 ? 0 : collect_managed(capture);
  hash = mix(hash + managed_hash, index_of(key.kind) << 32 | uint64_t{key.flags} << 16 | key.slot);
  if (hash == capture.last_hash) return {capture.last_cell, false};
  const auto cell = static_cast<Ref>(cells_by_raw_stack.find(hash));
  if (cell == 0) [[unlikely]]
    return {make_site(capture, key, now, hash, managed_hash), true};
  capture.last_hash = hash;
  capture.last_cell = cell;
  return {cell, false};
}

}  // namespace leakline::stack
