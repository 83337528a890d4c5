#include "interpose/stack/unwinder.h"

#include "interpose/format/hash.h"

namespace leakline::stack {
namespace {

constexpr uintptr_t kUsesFp = NativeFrame::kUsesFp;
constexpr int kSpDepthShift = NativeFrame::kSpDepthShift;

constexpr uintptr_t sp_depth(uintptr_t traits) { return traits >> kSpDepthShift; }

}  // namespace

// The outermost frame up to which the stack is unchanged, given that `frame` is.
const NativeFrame* Unwinder::last_unchanged(const NativeFrame* frame) const {
  const auto holds = [](const StackWord& word) { return peek(word.address) == word.value; };
  const StackWord* end = &words_[frame->words];
  while (end >= &words_[4] && holds(end[-1]) && holds(end[-2]) && holds(end[-3]) && holds(end[-4]))
    end -= 4;
  while (end != words_.data() && holds(end[-1])) --end;
  if (end == words_.data()) return frames_.data();
  while (&words_[frame[-1].words] >= end) --frame;
  return frame;
}

[[gnu::noinline]] bool Unwinder::step_irregular(arch::CallSite& frame, bool is_signal) {
  std::optional<arch::CallSite> caller;
  if (is_signal) {
    crossed_signal_ = true;
    if (!memory_.is_readable(frame.sp) || !memory_.is_readable(frame.sp + sizeof(mcontext_t))) {
      return false;
    }
    caller = arch::interrupted_at(*pointer_to<ucontext_t>(frame.sp));
    ++caller->pc;  // as if it were a return address
  } else {
    arch::Registers here{};
    leakline_save_registers(here.data());
    sys::on_side_stack([&] { caller = find_caller(frame, here); });
  }
  if (caller) frame = *caller;
  return caller.has_value();
}

// Puts the newly walked frames after the `kept` outer ones, and works out their hashes and words.
// Each frame adds up to three words, in this order:
//
//     its caller's sp     if it realigns its stack
//     its return address  always; NativeFrame::words counts the words before this one
//     its saved fp        if a step further out depends on that
uint64_t Unwinder::store(size_t kept, const Step* end) {
  NativeFrame* frame = &frames_[kept];
  uint64_t hash = kept == 0 ? hash_of(unloads_seen_) : frame[-1].hash;
  bool inherits_need = kept != 0 && frame[-1].needs_fp && frame[-1].fp_slot == 0;
  // The first new frame is the one that matched an old one, and adds its own word again.
  StackWord* word = &words_[kept == 0 ? 0 : frame->words - (sp_depth(frame->traits) != 0)];
  for (; end != steps_.data(); ++frame) {
    const auto [pc, sp, fp, fp_slot, traits] = *--end;
    if (sp_depth(traits) != 0 && frame != frames_.data()) [[unlikely]]
      *word++ = {fp - sp_depth(traits), frame[-1].sp};
    const bool needs_fp = inherits_need | ((traits & kUsesFp) != 0);
    inherits_need = needs_fp & (fp_slot == 0);
    hash = mix(hash, pc);
    const auto words = static_cast<uint32_t>(word - words_.data());
    *frame = {pc, sp, fp, fp_slot, hash, words, static_cast<uint16_t>(traits), needs_fp};
    *word++ = {arch::return_address_slot(sp), pc};
    if (needs_fp != inherits_need) *word++ = {fp_slot, fp};
  }
  depth_ = frame - frames_.data();
  return hash;
}

// `old` is the previous walk's innermost frame that could be one of this stack's, or null.
// `unchanged` is last_unchanged(old), if the walk starts at `old` and that is known.
[[gnu::noinline, gnu::flatten]] uint64_t Unwinder::walk_anew(const arch::CallSite& start,
                                                             const NativeFrame* old,
                                                             const NativeFrame* unchanged,
                                                             bool on_own_stack) {
  auto [pc, sp, fp] = start;
  uintptr_t fp_slot = 0;
  Step* step = steps_.data();
  const Step* const last_step = &steps_.back();
  bool is_regular = on_own_stack;
  crossed_signal_ = reusable_ = false;
  while (step <= last_step && pc >= arch::kPage) {
    while (old != nullptr && old->sp < sp) old = old == frames_.data() ? nullptr : old - 1;
    if (old != nullptr && old->sp == sp && old->pc == pc && (!old->needs_fp || old->fp == fp) &&
        old - frames_.data() <= last_step - step) {
      if (unchanged == nullptr) unchanged = last_unchanged(old);
      if (unchanged == frames_.data()) {
        *step++ = {pc, sp, fp, fp_slot, old->traits};
        reusable_ = is_regular;
        return store(old - frames_.data(), step);
      }
      // The stack differs beyond `unchanged`. Up to there we copy the old frames, which saves
      // looking up their rules.
      for (; old != unchanged; --old) {
        *step++ = {pc, sp, fp, fp_slot, old->traits};
        pc = old[-1].pc, sp = old[-1].sp, fp_slot = old[-1].fp_slot;
        if (fp_slot != 0) fp = peek(fp_slot);
      }
      --old;
      unchanged = nullptr;
    }

    const Rule rule = rule_for(pc);
    const bool uses_fp = rule.kind == Rule::from_fp;
    *step++ = {pc, sp, fp, fp_slot,
               (uses_fp ? kUsesFp : 0U) | (rule.generated ? NativeFrame::kGenerated : 0U)};
    uintptr_t caller_sp = (uses_fp ? fp : sp) + rule.offset;
    fp_slot = rule.fp_offset == 0 ? 0 : caller_sp + rule.fp_offset;
    if (rule.kind == Rule::realigned) [[unlikely]] {
      step[-1].traits = kUsesFp | static_cast<uintptr_t>(-rule.offset) << kSpDepthShift;
      if (!memory_.is_readable(fp + rule.offset)) break;
      caller_sp = peek(fp + rule.offset);
      fp_slot = fp;
    } else if (!uses_fp && rule.kind != Rule::from_sp) [[unlikely]] {
      // Only a stack that reached its true end can stand in for part of a later one.
      reusable_ = rule.kind == Rule::outermost && is_regular && memory_.is_own(sp);
      arch::CallSite frame = {pc, sp, fp};
      if (rule.kind < Rule::signal || !step_irregular(frame, rule.kind == Rule::signal)) break;
      pc = frame.pc, sp = frame.sp, fp = frame.fp, fp_slot = 0;
      is_regular = false;
      continue;
    }
    if (caller_sp <= sp || !memory_.is_readable(arch::return_address_slot(caller_sp))) break;
    if (fp_slot != 0 && !memory_.is_readable(fp_slot)) break;
    sp = caller_sp;
    pc = peek(arch::return_address_slot(sp));
    if (fp_slot != 0) fp = peek(fp_slot);
  }
  return store(0, step);
}

uint64_t Unwinder::walk(const arch::CallSite& start) {
  const bool on_own_stack = memory_.begin_walk(start.sp);
  const uint64_t unloads_now = unload_count();
  const bool same_code = std::exchange(unloads_seen_, unloads_now) == unloads_now;
  const NativeFrame* old =
      reusable_ && on_own_stack && same_code && uses(Accelerator::previous_walk)
          ? &frames_[depth_ - 1]
          : nullptr;
  const bool same_start = old != nullptr && old->pc == start.pc && old->sp == start.sp &&
                          (!old->needs_fp || old->fp == start.fp);
  const NativeFrame* unchanged = same_start ? last_unchanged(old) : nullptr;
  // A loop calls from the very same stack again and again.
  const uint64_t hash =
      unchanged == frames_.data() ? old->hash : walk_anew(start, old, unchanged, on_own_stack);
  shown_ = depth_;
  return hash;
}

}  // namespace leakline::stack
