// libunwind, contained. We use its remote interface on our own process, with our own module lookup
// and memory checks, so it takes no loader lock, opens no pipe and cannot fault. Each caller gets
// a private copy of the library, which leaves its mutexes nothing to guard.
// Needs a side stack. Never blocks for long.
#pragma once

#include <optional>

#include "interpose/sys/side_stack.h"

namespace leakline::stack {

// How to get from a frame to its caller, for all frames that return to one address.
struct Rule {
  enum Kind : int8_t {
    unknown,
    from_sp,    // the caller's sp is sp + offset, with the return address just below it
    from_fp,    // likewise from fp
    outermost,  // there is no caller
    realigned,  // the caller's sp is stored at fp + offset, and its fp at fp
    signal,     // the kernel's saved context is at sp
    complex,    // needs find_caller()
  };
  int32_t offset = 0;
  int16_t fp_offset = 0;  // where fp was saved, from the caller's sp; 0 if it is unchanged
  Kind kind = unknown;
  bool generated = false;  // the code is in no loaded object
};

inline constexpr Rule kFramePointerRule = {16, -16, Rule::from_fp};

// False if the library is missing. Stacks then rest on frame pointers.
bool load_libunwind();

// `pc` is a return address in a loaded object.
Rule derive_rule(uintptr_t pc);

// Unwinds from `registers` to the first frame whose call is in `pcs`, and at `sp` unless that is 0.
// Returns the registers of its caller, of which only the callee-saved ones have values.
std::optional<arch::Registers> unwind_past(const arch::Registers& registers, Span pcs,
                                           uintptr_t sp);

// `here` holds the registers of some live frame further in.
std::optional<arch::CallSite> find_caller(arch::CallSite frame, const arch::Registers& here);

}  // namespace leakline::stack
