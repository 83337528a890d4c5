// The processor's registers and instructions, with arch_x86_64.S. Nothing here blocks, and all of
// it may run in a signal handler.
#pragma once

#include <elf.h>
#include <emmintrin.h>
#include <sys/syscall.h>
#include <ucontext.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <string_view>

#include "interpose/format/amount.h"

// The versions of glibc's functions whose names depend on when it was ported here.
// arch_x86_64.map must agree.
#define LEAKLINE_SPAWN_VERSION "GLIBC_2.15"
#define LEAKLINE_OLD_SPAWN_VERSION "GLIBC_2.2.5"
#define LEAKLINE_OLD_FMEMOPEN_VERSION "GLIBC_2.2.5"
#define LEAKLINE_OLD_QUICK_EXIT_VERSION "GLIBC_2.10"

extern "C" {
// Runs function(argument) with the stack pointer at `top`.
void leakline_call_on_stack(void (*function)(void*), void* argument, void* top);
// clone(2) that runs function(argument) on `top` and exits with its result.
long leakline_clone(int (*function)(void*), void* argument, void* top, unsigned long flags,
                    int* child_tid);
// Stores the caller's registers, as they will be when this call returns.
void leakline_save_registers(uintptr_t* registers);
void leakline_return_from_signal();
// Copies like memcpy and returns 0. After skip_faulting_copy() it returns how much it left out.
size_t leakline_copy(void* into, const void* from, size_t bytes);
extern const char leakline_copy_may_fault[], leakline_copy_done[];
}

namespace leakline::arch {

inline constexpr size_t kPage = 4096;
inline constexpr size_t kRedZone = 128;
inline constexpr int kAddressBits = 48;
inline constexpr std::string_view kLoaderName = "ld-linux-x86-64.so.2";

// DWARF's numbering, which libunwind shares.
inline constexpr int kFramePointer = 6;
inline constexpr int kStackPointer = 7;
inline constexpr int kProgramCounter = 16;
inline constexpr std::array<int, 6> kCalleeSaved = {3, 6, 12, 13, 14, 15};
using Registers = std::array<uintptr_t, 17>;

inline constexpr uint32_t kRelocateNothing = R_X86_64_NONE;
inline constexpr uint32_t kRelocateThreadModule = R_X86_64_DTPMOD64;
inline constexpr uint32_t kRelocateRelative = R_X86_64_RELATIVE;
inline constexpr uint32_t kRelocateData = R_X86_64_GLOB_DAT;
inline constexpr uint32_t kRelocateCall = R_X86_64_JUMP_SLOT;
inline constexpr uint32_t kRelocateWord = R_X86_64_64;

// A function at the moment when one of its calls returns.
struct CallSite {
  uintptr_t pc;
  uintptr_t sp;
  uintptr_t fp;
};

// The caller of the function that this is inlined into.
[[gnu::always_inline]] inline CallSite caller() {
  const auto* frame = static_cast<const uintptr_t*>(__builtin_frame_address(0));
  return {frame[1], reinterpret_cast<uintptr_t>(frame + 2), frame[0]};
}

// Where a frame with this stack pointer had the address that its callee returned to.
constexpr uintptr_t return_address_slot(uintptr_t sp) { return sp - sizeof sp; }

inline uintptr_t resolve_indirect(uintptr_t resolver) {
  return reinterpret_cast<uintptr_t (*)()>(resolver)();
}

// The address of glibc's descriptor of this thread, which is also its pthread_t.
inline uintptr_t thread_pointer() {
  return reinterpret_cast<uintptr_t>(__builtin_thread_pointer());
}

// Returns the result or -errno. Leaves errno alone and is no cancellation point.
inline long system_call(long number, long a, long b, long c, long d, long e, long f) {
  register long r10 asm("r10") = d;
  register long r8 asm("r8") = e;
  register long r9 asm("r9") = f;
  asm volatile("syscall"
               : "+a"(number)
               : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
               : "rcx", "r11", "memory");
  return number;
}

// These three access an Amount's count and bytes in one instruction, so neither a reader nor
// SIGKILL can find one updated without the other.
inline Amount load_whole(const Amount& amount) {
  __m128i both;
  asm volatile("movdqa %1, %0" : "=x"(both) : "m"(amount));
  return {_mm_cvtsi128_si64(both), _mm_cvtsi128_si64(_mm_unpackhi_epi64(both, both))};
}

inline void add_as_only_writer(Amount& amount, Amount change) {
  const __m128i sum = _mm_add_epi64(_mm_load_si128(reinterpret_cast<const __m128i*>(&amount)),
                                    _mm_set_epi64x(change.bytes, change.count));
  asm volatile("movdqa %1, %0" : "=m"(amount) : "x"(sum));
}

inline void add_atomically(Amount& amount, Amount change) {
  Amount seen = load_whole(amount);
  // NOLINTNEXTLINE(bugprone-infinite-loop): the instruction sets `done`
  for (bool done = false; !done;) {
    const Amount sum = seen + change;
    asm volatile("lock cmpxchg16b %1"
                 : "=@ccz"(done), "+m"(amount), "+a"(seen.count), "+d"(seen.bytes)
                 : "b"(sum.count), "c"(sum.bytes));
  }
}

// A bit for each word of an aligned cache line whose bits under `mask` equal `key`. The mask has at
// most 15 bits. Each word is read as by a relaxed atomic load.
inline unsigned match_words(const void* line, uint64_t mask, uint64_t key) {
  const auto low_halves = [&](int first) {
    __m128 low;
    asm volatile("movaps %1, %0; shufps $0x88, %2, %0"
                 : "=&x"(low)
                 : "m"(static_cast<const __m128*>(line)[first]),
                   "m"(static_cast<const __m128*>(line)[first + 1]));
    return _mm_and_si128(_mm_castps_si128(low), _mm_set1_epi32(static_cast<int>(mask)));
  };
  const __m128i equal = _mm_cmpeq_epi16(_mm_packs_epi32(low_halves(0), low_halves(2)),
                                        _mm_set1_epi16(static_cast<int16_t>(key)));
  return _mm_movemask_epi8(_mm_packs_epi16(equal, _mm_setzero_si128()));
}

// The code that a signal handler returns to. The saved context is then on top of the stack.
inline constexpr std::array<uint8_t, 9> kSignalReturn = {0x48, 0xc7, 0xc0, SYS_rt_sigreturn, 0, 0,
                                                         0,    0x0f, 0x05};

inline CallSite interrupted_at(const ucontext_t& context) {
  const auto& saved = context.uc_mcontext.gregs;
  return {static_cast<uintptr_t>(saved[REG_RIP]), static_cast<uintptr_t>(saved[REG_RSP]),
          static_cast<uintptr_t>(saved[REG_RBP])};
}

inline void set_interrupted_at(ucontext_t& context, CallSite site) {
  auto& saved = context.uc_mcontext.gregs;
  saved[REG_RIP] = static_cast<greg_t>(site.pc);
  saved[REG_RSP] = static_cast<greg_t>(site.sp);
  saved[REG_RBP] = static_cast<greg_t>(site.fp);
}

// False unless the fault came from leakline_copy, which then ends early.
inline bool skip_faulting_copy(ucontext_t& context) {
  greg_t& pc = context.uc_mcontext.gregs[REG_RIP];
  if (pc != reinterpret_cast<greg_t>(leakline_copy_may_fault)) return false;
  pc = reinterpret_cast<greg_t>(leakline_copy_done);
  return true;
}

// If the signal cut short system call `number`, which returns to `pc`, has it run again.
inline void repeat_interrupted_call(ucontext_t& context, long number, uintptr_t pc) {
  constexpr greg_t kInstructionBytes = 2;
  auto& saved = context.uc_mcontext.gregs;
  if (saved[REG_RAX] != -EINTR || static_cast<uintptr_t>(saved[REG_RIP]) != pc) return;
  saved[REG_RAX] = number;
  saved[REG_RIP] -= kInstructionBytes;
}

}  // namespace leakline::arch
