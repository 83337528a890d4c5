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

// A stack in the ledger's terms, outermost first.
class Path {
 public:
  void add(Ref source, uint64_t place) {
    hashes_[size_] = mix(size_ == 0 ? 0 : hashes_[size_ - 1], source, place);
    nodes_[size_++] = {0, source, place};
  }

  // Stores the frames that no earlier stack shares. Nothing if there is no room.
  std::optional<NodeId> intern() {
    size_t shared = size_;
    NodeId last = 0;
    while (shared > 0 && (last = nodes_by_path.find(hashes_[shared - 1])) == 0) --shared;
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

std::optional<NodeId> intern_stack(Capture& capture) {
  assign_hosts(capture);
  const auto native = capture.native.frames();
  Path path;
  ModuleRef module;
  size_t managed = capture.managed_count;
  for (size_t host = 0; host <= native.size(); ++host) {
    const Runtime* guest = managed > 0 && capture.managed[managed - 1].host == host
                               ? runtime_of(capture.managed[managed - 1].language)
                               : nullptr;
    if (host > 0) {
      const NativeFrame& frame = native[host - 1];
      const bool replaced =
          guest != nullptr && (frame.generated || guest->interpreter.contains(frame.pc));
      if (!replaced && !sys::landmarks.self.contains(frame.pc)) {
        if (!module.span.contains(frame.pc - 1)) module = module_at(frame.pc - 1);
        path.add(module.ref, frame.pc - module.base);
      }
    }
    for (; managed > 0 && capture.managed[managed - 1].host == host; --managed) {
      const ManagedFrame& frame = capture.managed[managed - 1];
      const Location location = runtime_of(frame.language)->locate(frame);
      if (location.function != 0) path.add(location.function, location.line);
    }
  }
  return path.intern();
}

[[gnu::noinline]] uint64_t collect_managed(Capture& capture, uint64_t hash) {
  // A handler may have interrupted a runtime between two stores to its frames.
  if (capture.native.crossed_signal()) return hash;
  const Muted muted;
  for (const Language language : kManaged) {
    if (const Runtime* runtime = runtime_of(language)) hash = mix(hash, runtime->collect(capture));
  }
  return hash;
}

[[gnu::noinline]] Ref make_site(Capture& capture, SiteKey key, format::Tick now,
                                uint64_t raw_hash) {
  const Muted muted;
  for (const Language language : kManaged) {
    const Runtime* runtime = runtime_of(language);
    if (runtime != nullptr && runtime->complete != nullptr && !capture.native.crossed_signal()) {
      runtime->complete(capture);
    }
  }
  const Ref overflow = ledger::overflow_cell(key.kind);
  Ref cell = overflow;
  const bool ran = sys::on_side_stack([&] {
    const auto stack = intern_stack(capture);
    if (stack) cell = ledger::cell_for(key.kind, key.flags, *stack, key.slot, now);
  });
  if (!ran) ledger::note_trouble(format::kNoMemory, ENOMEM);
  if (cell != overflow) cells_by_raw_stack.insert(raw_hash, cell);
  return cell;
}

}  // namespace

Site find_site(Capture& capture, arch::CallSite start, SiteKey key, format::Tick now) {
  uint64_t hash = capture.native.walk(start);
  capture.managed_count = 0;
  if (attached_runtimes.load(kRelaxed) != 0) hash = collect_managed(capture, hash);
  hash = mix(hash, index_of(key.kind) << 32 | uint64_t{key.flags} << 16 | key.slot);
  if (const auto cell = static_cast<Ref>(cells_by_raw_stack.find(hash))) return {cell, false};
  return {make_site(capture, key, now, hash), true};
}

}  // namespace leakline::stack
