// The fast native unwinder. It applies rules that libunwind derived once per return address, and
// stops early where the stack is provably the same as at the thread's previous walk.
// Lock-free; may run in a signal handler. Takes little stack.
#pragma once

#include <span>

#include "interpose/format/v2.h"
#include "interpose/stack/rules.h"
#include "interpose/stack/stack_memory.h"
#include "interpose/sys/checks.h"

namespace leakline::stack {

struct NativeFrame {
  uintptr_t pc;  // a return address
  uintptr_t sp;
  uintptr_t fp;
  uintptr_t fp_slot;  // where fp was read from; 0 if the frame further in left it unchanged
  uint64_t hash;      // of this frame and all further out
  uint32_t words;     // how many StackWords the frames further out have
  uint16_t traits;    // of its own rule
  bool needs_fp;      // the steps to the frames further out depend on the value of fp here

  // `traits` is, from its highest bit:  | sp depth: 8 | unused: 6 | kGenerated | kUsesFp |
  // A function that realigns its stack saves its caller's sp that many bytes below fp. For any
  // other the depth is 0.
  static constexpr uint16_t kUsesFp = 1;
  static constexpr uint16_t kGenerated = 2;
  static constexpr int kSpDepthShift = 8;

  // In no loaded object.
  [[nodiscard]] bool is_generated() const { return (traits & kGenerated) != 0; }
};

// A return address, or a saved fp or sp, that the walk depended on. The same pc and sp (and fp,
// where it matters) lead to the same caller's sp. So while these words keep their values, a stack
// with the same start is the same stack.
struct StackWord {
  uintptr_t address;
  uintptr_t value;
};

// Belongs to one thread at a time, and is valid when zeroed.
class Unwinder {
 public:
  // Returns a hash of the stack. It keeps the innermost kMaxNativeFrames frames.
  uint64_t walk(const arch::CallSite& start);

  // For an event whose stack is known without a walk. Until the next one there are no frames.
  void skip_walk() {
    shown_ = 0;
    crossed_signal_ = false;
  }

  // Outermost first.
  [[nodiscard]] std::span<const NativeFrame> frames() const { return {frames_.data(), shown_}; }
  // Outermost first. None unless the walk was regular, complete and on the thread's own stack.
  [[nodiscard]] std::span<const StackWord> words() const {
    return {words_.data(), reusable_ ? frames_[depth_ - 1].words : 0};
  }
  [[nodiscard]] bool crossed_signal() const { return crossed_signal_; }

  [[nodiscard]] bool is_on_own_stack(uintptr_t address) const { return memory_.is_own(address); }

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
  uint64_t walk_anew(const arch::CallSite& start, const NativeFrame* old,
                     const NativeFrame* unchanged, bool on_own_stack);
  bool step_irregular(arch::CallSite& frame, bool is_signal);
  uint64_t store(size_t kept, const Step* end);

  StackMemory memory_;
  size_t depth_;
  size_t shown_;
  uint64_t unloads_seen_;
  bool reusable_;
  bool crossed_signal_;
  std::array<NativeFrame, format::kMaxNativeFrames> frames_;
  std::array<StackWord, 3 * format::kMaxNativeFrames> words_;
  std::array<Step, format::kMaxNativeFrames> steps_;  // innermost first
};

}  // namespace leakline::stack
