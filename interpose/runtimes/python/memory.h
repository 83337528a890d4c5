// How CPython holds memory and addresses of its own. Never blocks.
#pragma once

#include "interpose/loader/elf.h"

namespace leakline::python {

// Wraps the allocator of pymalloc's arenas, so that is_arena() can tell them from other mappings.
void watch_arenas(const loader::ElfObject& python);
bool is_arena(size_t bytes);

// Whether there are more arenas than ever, and than at the last call.
bool arenas_have_grown();
// False where another allocator than pymalloc serves small objects.
bool has_made_arenas();

// PyMemAllocatorEx.
struct Allocator {
  void* context;
  void* (*allocate)(void* context, size_t bytes);
  void* (*allocate_zeroed)(void* context, size_t count, size_t size);
  void* (*reallocate)(void* context, void* block, size_t bytes);
  void (*release)(void* context, void* block);
};
enum Domain { kRaw, kMemory, kObjects };
Allocator allocator_of(Domain domain);
void set_allocator(Domain domain, Allocator allocator);

// Schedules the function `errand`. A thread that holds the GIL runs it, at its next event outside
// an import.
void send_errand(void (*errand)());
// Defined in pools/. A free-threaded interpreter needs it at once, or its loops would call no hook.
void sample_small_objects();
bool has_errand();
void run_errand();

// Sends small objects to malloc. Only before the interpreter starts.
void bypass_pymalloc();

// An int holds an address in digits of 30 bits. Given a word that points to the type int, returns
// the value of the live int that it is the type of, or 0. Reads only `memory`.
uintptr_t int_with_type_at(uintptr_t word, Span memory);

}  // namespace leakline::python
