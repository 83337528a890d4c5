#include "interpose/record/event.h"

#include "interpose/ledger/peaks.h"
#include "interpose/tables/sparse_array.h"

namespace leakline {

LEAKLINE_PER_PROCESS std::atomic<Tracing> tracing = Tracing::unstarted;
LEAKLINE_PER_PROCESS std::atomic<format::Tick> next_pulse = 0;

namespace {

LEAKLINE_PER_PROCESS SparseArray<std::atomic<Workspace*>, 22, 8, 8> workspaces;
LEAKLINE_PER_PROCESS std::atomic<uint32_t> workspace_count = 0;
LEAKLINE_PER_PROCESS std::atomic<uint32_t> next_to_inspect = 0;

Workspace* workspace_at(uint32_t index) {
  const auto* entry = workspaces.find(index);
  return entry == nullptr ? nullptr : entry->load(kAcquire);  // pairs with make_workspace()
}

// A thread may allocate after its last destructor, so it never gives its workspace back. Instead
// each newcomer inspects a few for an owner that has ended.
Workspace* reuse_workspace(int self) {
  constexpr uint32_t kInspected = 16;
  const uint32_t count = workspace_count.load(kRelaxed);
  const int process = sys::process_id();
  for (uint32_t tries = 0; tries < std::min(count, kInspected); ++tries) {
    Workspace* workspace = workspace_at(next_to_inspect.fetch_add(1, kRelaxed) % count);
    if (workspace == nullptr) continue;
    int owner = workspace->owner.load(kRelaxed);
    const bool unused = owner == 0 || sys::call(SYS_tgkill, process, owner, 0) == -ESRCH;
    if (unused && workspace->owner.compare_exchange_strong(owner, self, kAcquire)) {
      workspace->capture.thread.native.forget_thread();
      workspace->capture.predictor.forget_thread();
      return workspace;
    }
  }
  return nullptr;
}

Workspace* make_workspace(int self) {
  auto* workspace = sys::allocate<Workspace>();
  if (workspace == nullptr) return nullptr;
  const uint32_t index = workspace_count.fetch_add(1, kRelaxed);
  workspace->owner.store(self, kRelaxed);
  workspace->capture.tree.assign(index < UINT16_MAX ? index + 1 : ledger::kNoSlot);
  if (auto* entry = workspaces.make(index)) entry->store(workspace, kRelease);
  return workspace;
}

}  // namespace

[[gnu::noinline]] Workspace* acquire_workspace() {
  const int self = sys::thread_id();
  // A vfork child has another pid, so its check by tgkill would find every thread of its parent
  // dead. It therefore reuses no workspace.
  Workspace* workspace = this_thread.in_vfork_child ? nullptr : reuse_workspace(self);
  if (workspace == nullptr) workspace = make_workspace(self);
  if (workspace == nullptr) ledger::note_trouble(format::kNoMemory, ENOMEM);
  return workspace;
}

Amount process_total(Kind kind) {
  Amount total;
  for (uint32_t index = 0; index < workspace_count.load(kRelaxed); ++index) {
    if (const Workspace* workspace = workspace_at(index))
      total += arch::load_whole(workspace->totals[index_of(kind)]);
  }
  return total;
}

Totals process_totals() {
  Totals totals{};
  for (const Kind kind : kKinds) totals[index_of(kind)] = process_total(kind);
  return totals;
}

[[gnu::noinline]] void Event::check_peak(Kind kind) const {
  if (kind == Kind::heap) workspace_->heap_rise = 0;
  ledger::raise_peak(kind, process_total(kind), now_);
}

[[gnu::noinline]] void record_refusal(Kind kind, Limit limit, size_t bytes,
                                      const CallSite& caller) {
  if (!is_recording() || this_thread.in_vfork_child) return;
  {
    Event event;
    ledger::note_refusal(limit, event.site(kind, caller), bytes, event.now());
  }
  catch_peak();
}

// The cost is estimated from the stack's depth rather than timed, so that a busy machine does not
// push a small program from exact recording into sampling.
int64_t Event::capture_cost_ns() const {
  if (workspace_ == nullptr) return 0;
  const stack::Capture& capture = workspace_->capture;
  const auto frames = static_cast<int64_t>(capture.native_depth + capture.thread.count);
  return lookup_ != ledger::Lookup::cached ? 4000 + 50 * frames : 300 + 15 * frames;
}

// The GIL usually serialises these updates of the note. Without it, a lost update only makes a
// statistic inexact.
[[gnu::noinline]] void Event::note_release(Ref ref, Amount amount, stack::Phase phase) const {
  if (phase == stack::Phase::finalizing) {
    format::Tick none = 0;
    if (atomically(ledger::header().teardown).load(kRelaxed) != 0) return;
    if (!atomically(ledger::header().teardown).compare_exchange_strong(none, std::max(now_, 1U)))
      return;
    ledger::save_state_at_teardown();
    ledger::at<ledger::Cell>(ref).at_teardown += amount;
    return;
  }
  format::Note* note = ledger::note_for(ref);
  if (note == nullptr) return;
  if (phase != stack::Phase::collecting) {
    note->released_bytes += amount.bytes;
    return;
  }
  // If the site has acquired more since the collector last released from it, this is a new run.
  const auto left = static_cast<uint32_t>(ledger::amount_of(ledger::at<ledger::Cell>(ref)).count);
  if (note->collections == 0 || left + amount.count > note->count_after_collection) {
    atomically(ledger::at<ledger::Cell>(ref).head.flags).fetch_or(format::kCollected, kRelaxed);
    ++note->collections;
    note->pile = 0;
  }
  note->count_after_collection = left;
  note->collected_count += amount.count;
  note->collected_bytes += amount.bytes;
  note->pile += static_cast<float>(amount.bytes);
  note->largest_pile = std::max(note->largest_pile, note->pile);
}

[[gnu::noinline]] void Event::maybe_pulse() const {
  auto last_event = atomically(ledger::header().last_event);
  if (now_ < last_event.load(kRelaxed)) return;
  last_event.store(now_, kRelaxed);
  // A runtime that has started again was not the end of the process after all.
  auto teardown = atomically(ledger::header().teardown);
  if (teardown.load(kRelaxed) != 0 && next_pulse.load(kRelaxed) != UINT32_MAX &&
      stack::runtime_phase() == stack::Phase::running)
    teardown.store(0, kRelaxed);
  if (now_ >= next_pulse.load(kRelaxed) && !this_thread.in_vfork_child)
    take_pulse(now_, in_malloc_);
}

}  // namespace leakline
