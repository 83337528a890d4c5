// The fast native unwinder. It applies rules that libunwind derived once per return address, and
// stops early where the stack is provably the same as at the thread's previous walk.
// Lock-free; may run in a signal handler. Takes little stack.
#pragma once

#include <span>

#include "interpose/format/ledger.h"
#include "interpose/stack/stack_memory.h"

namespace leakline::stack {

struct NativeFrame {
  uintptr_t pc;  // a return address
  uintptr_t sp;
  uintptr_t fp;
  uintptr_t fp_slot;  // where fp was read from; 0 if the frame further in left it unchanged
  uint64_t hash;      // of this frame and all further out
  bool uses_fp;       // its own rule does
  bool needs_fp;      // the way outwards from here does
  bool checks_fp;     // and fp was read from the stack
  bool generated;     // in no loaded object
};

// Belongs to one thread at a time, and is valid when zeroed.
class Walker {
 public:
  // Returns a hash of the stack. It keeps the innermost kMaxNativeFrames frames.
  uint64_t walk(arch::CallSite start);

  // Outermost first.
  [[nodiscard]] std::span<const NativeFrame> frames() const { return {frames_.data(), depth_}; }
  [[nodiscard]] bool crossed_signal() const { return crossed_signal_; }

  void forget_thread() {
    memory_ = {};
    reusable_ = false;
  }

 private:
  // A frame as the walk meets it. Whole words, so that it is stored and loaded without stalls.
  struct Step {
    uintptr_t pc, sp, fp, fp_slot, traits;
  };

  [[nodiscard]] const NativeFrame* last_unchanged(const NativeFrame* frame) const;
  uint64_t walk_anew(arch::CallSite start, const NativeFrame* old, const NativeFrame* unchanged,
                     bool on_own_stack);
  bool step_irregular(arch::CallSite& frame, bool is_signal);
  uint64_t store(size_t kept, const Step* end);

  StackMemory memory_;
  size_t depth_;
  uint64_t unloads_seen_;
  bool reusable_;
  bool crossed_signal_;
  std::array<NativeFrame, format::kMaxNativeFrames> frames_;
  std::array<Step, format::kMaxNativeFrames> steps_;  // innermost first
};

}  // namespace leakline::stack
