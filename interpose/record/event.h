// What every hook records through. Lock-free; may run in a signal handler, also one that
// interrupted another hook.
#pragma once

#include "interpose/ledger/changed_cells.h"
#include "interpose/stack/capture.h"
#include "interpose/stack/runtime_access.h"

namespace leakline {

using arch::CallSite;
using format::Ref;

// A forked child finds `unstarted`.
enum class Tracing : uint8_t { unstarted, starting, on, off };
extern std::atomic<Tracing> tracing;
extern std::atomic<format::Tick> next_pulse;

// These are defined in lifecycle/ and monitor/. Any hook may have to start tracing, since it can
// run before our constructor. Hooks also take the pulses, since we have no thread or timer.
bool start_tracing();
void take_pulse(format::Tick now, bool in_malloc);
// Measures the process now if its heap is larger than ever. Call while the memory is still there.
void catch_peak();

inline bool is_tracing() {
  const Tracing state = tracing.load(kAcquire);  // pairs with start_tracing()
  return state == Tracing::on || (state == Tracing::unstarted && start_tracing());
}

// The memory that one event needs. A thread keeps one between events.
struct alignas(64) Workspace {
  std::atomic<int> owner;  // a thread id; 0 if free
  Totals totals;           // of the changes made through it
  int64_t heap_rise;       // from its lowest since the heap's peak was last checked
  stack::Capture capture;
};

struct ThreadContext {
  Workspace* idle_workspace;
  Ref made_at;  // the cell of the call that started this thread
  Pool pool;    // whose allocator it is inside
  // A vfork child shares our memory and this very struct, but has descriptors of its own.
  bool in_vfork_child;
};
LEAKLINE_PER_THREAD inline ThreadContext this_thread{};

// Null if there is no memory.
Workspace* acquire_workspace();
Amount process_total(Kind kind);
Totals process_totals();

// One call of the program's. Its end may also take a pulse, which reads /proc and takes locks.
class Event {
 public:
  // Only if is_tracing().
  Event() : workspace_(std::exchange(this_thread.idle_workspace, nullptr)), now_(ledger::now()) {
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (workspace_ == nullptr) [[unlikely]]
      workspace_ = acquire_workspace();
  }

  ~Event() {
    std::atomic_signal_fence(std::memory_order_seq_cst);
    // A signal handler that interrupted this event took another workspace and left it here. A
    // thread keeps only one, so that one is set free.
    if (Workspace* spare = std::exchange(this_thread.idle_workspace, workspace_)) [[unlikely]] {
      spare->owner.store(0, kRelease);  // pairs with acquire_workspace()
    }
    if (now_ != atomically(ledger::header().last_event).load(kRelaxed)) [[unlikely]]
      maybe_pulse();
  }

  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;

  // The cell for the stack that starts at `caller`. `leaf` is as in stack::SiteKey.
  Ref site(Kind kind, const CallSite& caller, uint16_t flags = 0, Ref leaf = 0) {
    return site({kind, flags, leaf}, caller);
  }
  Ref site(stack::SiteKey key, const CallSite& caller) {
    if (workspace_ == nullptr) [[unlikely]]
      return ledger::overflow_cell(key.kind);
    const ledger::Site found = stack::find_site(workspace_->capture, caller, key, now_);
    lookup_ = found.lookup;
    if (found.lookup == ledger::Lookup::stored) [[unlikely]]
      ledger::set_cause(found.cell, this_thread.made_at);
    return found.cell;
  }
  // Only the native stack, outermost first.
  std::span<const stack::NativeFrame> walk(const CallSite& caller) {
    if (workspace_ == nullptr) return {};
    workspace_->capture.thread.native.walk(caller);
    return workspace_->capture.thread.native.frames();
  }
  Ref stackless_site(Kind kind) { return ledger::stackless_cell(kind, now_); }

  // If `may_be_peak` is false, the caller has to call check_peak() itself.
  void add(Ref ref, Amount amount, bool may_be_peak = true) {
    auto& cell = ledger::at<ledger::Cell>(ref);
    ledger::change(cell, amount, slot(), now_);
    if (ledger::changed_cells::are_tracked.load(kRelaxed)) [[unlikely]]
      ledger::changed_cells::add(ref);
    if (workspace_ == nullptr || ledger::has_flag(cell, format::kUncounted)) [[unlikely]]
      return;
    const Kind kind = ledger::kind_of(cell);
    workspace_->totals[index_of(kind)] += amount;
    // The process's total is a sum over all workspaces, which is too slow for every block.
    constexpr int64_t kHeapPeakGrain = 256 << 10;
    int64_t& rise = workspace_->heap_rise;
    if (kind == Kind::heap) rise = std::max<int64_t>(rise + amount.bytes, 0);
    if (kind == Kind::heap ? rise >= kHeapPeakGrain
                           : may_be_peak && (amount.count > 0 || amount.bytes > 0)) [[unlikely]]
      check_peak(kind);
  }

  // True if a runtime's cycle collector is at work.
  bool remove(Ref ref, Amount amount) {
    add(ref, -amount);
    const stack::Phase phase = stack::runtime_phase();
    if (phase > stack::Phase::running ||
        ledger::has_flag(ledger::at<ledger::Cell>(ref), format::kCollected)) [[unlikely]] {
      note_release(ref, amount, phase);
    }
    return phase == stack::Phase::collecting;
  }

  void check_peak(Kind kind) const;

  // Says that this event is inside an allocation call, where a pulse may safely call mallinfo.
  void mark_in_malloc() { in_malloc_ = true; }
  [[nodiscard]] format::Tick now() const { return now_; }
  // Roughly what the last site() took.
  [[nodiscard]] int64_t capture_cost_ns() const;

 private:
  [[nodiscard]] ledger::Slot slot() const {
    return workspace_ == nullptr ? ledger::kNoSlot : workspace_->capture.tree.slot();
  }
  void note_release(Ref ref, Amount amount, stack::Phase phase) const;
  void maybe_pulse() const;

  Workspace* workspace_;
  format::Tick now_;
  ledger::Lookup lookup_ = ledger::Lookup::cached;
  bool in_malloc_ = false;
};

// Whether a call that acquires something is the program's, and so to be recorded.
inline bool is_recording() { return !stack::Muted::active && is_tracing(); }

// For a call that failed because the process has reached `limit`.
void record_refusal(Kind kind, Limit limit, size_t bytes, const CallSite& caller);

using stack::before_memory_release;

}  // namespace leakline
