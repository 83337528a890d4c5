#include "interpose/stack/walker.h"

#include "interpose/stack/libunwind.h"
#include "interpose/sys/linking.h"
#include "interpose/tables/hash.h"
#include "interpose/tables/lossy_cache.h"

namespace leakline::stack {
namespace {

constinit LossyCache<14> rules;
constinit std::atomic<uint64_t> unloads = 0;
constinit std::atomic<bool> stop_at_generated = false;

[[gnu::noinline]] Rule learn_rule(uintptr_t pc) {
  Rule rule = kFramePointerRule;
  // Generated code comes and goes unannounced, so its rule is not cached.
  if (sys::object_at(pc - 1).end == 0) {
    rule.generated = true;
    if (stop_at_generated.load(kRelaxed)) rule.kind = Rule::unknown;
    return rule;
  }
  sys::on_side_stack([&] {
    const Rule derived = derive_rule(pc);
    if (derived.kind == Rule::unknown) return;
    rule = derived;
    rules.insert(pc, std::bit_cast<uint64_t>(rule));
  });
  return rule;
}

Rule rule_for(uintptr_t pc) {
  const uint64_t cached = rules.find(pc);
  return cached != 0 ? std::bit_cast<Rule>(cached) : learn_rule(pc);
}

}  // namespace

// The same pc and sp (and fp, where it matters) lead to the same caller's sp. So if every return
// address further out is still in its place, the rest of the stack is the same. Returns how many
// outer frames that check leaves in doubt: 0 if none.
size_t Walker::count_in_doubt(size_t joint) const {
  for (; joint > 0; --joint) {
    const NativeFrame& frame = frames_[joint - 1];
    if (peek(frame.sp - sizeof frame.pc) != frame.pc) break;
    if (frame.fp_slot != 0 && peek(frame.fp_slot) != frame.fp) break;
  }
  return joint;
}

[[gnu::noinline]] bool Walker::step_irregular(NativeFrame& frame, bool is_signal) {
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
    sys::on_side_stack([&] { caller = find_caller({frame.pc, frame.sp, frame.fp}, here); });
  }
  if (!caller) return false;
  frame = {caller->pc, caller->sp, caller->fp, 0, 0, false, true, false};
  return true;
}

// Appends the newly walked frames to the `kept` outer ones.
void Walker::store(size_t kept, size_t added) {
  uint64_t hash = kept == 0 ? unloads_seen_ : frames_[kept - 1].hash;
  bool outer_needs_fp = kept != 0 && frames_[kept - 1].needs_fp && frames_[kept - 1].fp_slot == 0;
  for (depth_ = kept; added > 0; ++depth_) {
    NativeFrame& frame = frames_[depth_];
    frame = added_[--added];
    frame.hash = hash = mix(hash, frame.pc);
    frame.needs_fp = frame.needs_fp || outer_needs_fp;
    outer_needs_fp = frame.needs_fp && frame.fp_slot == 0;
    if (!frame.needs_fp) frame.fp_slot = 0;
    if (frame.irregular) reusable_ = false;
  }
}

uint64_t Walker::walk(arch::CallSite start) {
  const bool on_own_stack = memory_.begin_walk(start.sp);
  const uint64_t unloads_now = unloads.load(kRelaxed);
  size_t candidates = reusable_ && on_own_stack && unloads_seen_ == unloads_now ? depth_ : 0;
  unloads_seen_ = unloads_now;
  crossed_signal_ = reusable_ = false;

  NativeFrame frame = {start.pc, start.sp, start.fp, 0, 0, false, false, false};
  size_t added = 0;
  size_t kept = 0;
  while (added < added_.size() && frame.pc >= arch::kPage) {
    while (candidates > 0 && frames_[candidates - 1].sp < frame.sp) --candidates;
    if (candidates > 0) {
      const NativeFrame& old = frames_[candidates - 1];
      if (old.sp == frame.sp && old.pc == frame.pc && (!old.needs_fp || old.fp == frame.fp) &&
          added + candidates <= frames_.size()) {
        const size_t in_doubt = count_in_doubt(candidates - 1);
        if (in_doubt == 0) {
          frame.needs_fp = old.needs_fp;
          frame.generated = old.generated;
          added_[added++] = frame;
          kept = candidates - 1;
          reusable_ = true;
          break;
        }
        candidates = in_doubt - 1;
      }
    }

    const Rule rule = rule_for(frame.pc);
    frame.needs_fp = rule.kind == Rule::from_fp;
    frame.generated = rule.generated;
    added_[added++] = frame;
    if (rule.kind > Rule::from_fp || rule.kind == Rule::unknown) [[unlikely]] {
      // Only a stack that reached its true end can stand in for part of a later one.
      reusable_ = rule.kind == Rule::outermost && on_own_stack && memory_.is_own(frame.sp);
      if (rule.kind < Rule::signal || !step_irregular(frame, rule.kind == Rule::signal)) break;
      continue;
    }
    const uintptr_t sp = (rule.kind == Rule::from_fp ? frame.fp : frame.sp) + rule.offset;
    const uintptr_t fp_slot = rule.fp_offset == 0 ? 0 : sp + rule.fp_offset;
    if (sp <= frame.sp || !memory_.is_readable(sp - sizeof sp)) break;
    if (fp_slot != 0 && !memory_.is_readable(fp_slot)) break;
    frame = {peek(sp - sizeof sp),
             sp,
             fp_slot == 0 ? frame.fp : peek(fp_slot),
             fp_slot,
             0,
             false,
             false,
             false};
  }
  store(kept, added);
  return depth_ == 0 ? 0 : frames_[depth_ - 1].hash;
}

void stop_walks_at_generated_code() { stop_at_generated.store(true, kRelaxed); }

void forget_unloaded(Span object) {
  // Its dependencies may have gone with it.
  rules.erase_if(
      [&](uintptr_t pc) { return object.contains(pc) || sys::object_at(pc - 1).end == 0; });
  unloads.fetch_add(1, kRelaxed);
}

uint64_t unload_count() { return unloads.load(kRelaxed); }

}  // namespace leakline::stack
