// CPython's frames, read straight from the calling thread's state, with or without the GIL.
// Only wait_for_readers() can block.
#pragma once

#include "interpose/sys/elf.h"

namespace leakline::python {

// Needs a side stack.
void recognise(const sys::ElfObject& object);

// Sends small objects to malloc. Only before the interpreter starts.
void bypass_pymalloc();

// Whether a mapping made from `pc` is one of pymalloc's arenas.
bool is_arena(uintptr_t pc, size_t bytes);

// An int holds an address in digits that no scan would take for one. Given a word that equals
// int_type(), returns the value of the live int that it is the type of, or 0. Reads only `memory`.
uintptr_t int_type();
uintptr_t int_with_type_at(uintptr_t word, Span memory);

enum class Phase : uint8_t { running, collecting, finalizing };
extern std::atomic<const uintptr_t*> finalizing_word;
extern std::atomic<const int*> collecting_flag;

inline Phase phase() {
  const uintptr_t* finalizing = finalizing_word.load(kRelaxed);
  if (finalizing == nullptr) return Phase::running;
  if (__atomic_load_n(finalizing, __ATOMIC_RELAXED) != 0) return Phase::finalizing;
  const int* collecting = collecting_flag.load(kRelaxed);
  return collecting != nullptr && __atomic_load_n(collecting, __ATOMIC_RELAXED) != 0
             ? Phase::collecting
             : Phase::running;
}

// Finalization frees the frames of daemon threads, which may be reading them in a hook.
// Call in that phase before memory is released.
void wait_for_readers();

}  // namespace leakline::python
