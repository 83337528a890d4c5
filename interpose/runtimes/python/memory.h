// How CPython holds memory and addresses of its own. Never blocks.
#pragma once

#include "interpose/loader/elf.h"

namespace leakline::python {

// Wraps the allocator of pymalloc's arenas, so that is_arena() can tell them from other mappings.
void watch_arenas(const loader::ElfObject& python);
bool is_arena(size_t bytes);

// Sends small objects to malloc. Only before the interpreter starts.
void bypass_pymalloc();

// An int holds an address in digits of 30 bits. Given a word that points to the type int, returns
// the value of the live int that it is the type of, or 0. Reads only `memory`.
uintptr_t int_with_type_at(uintptr_t word, Span memory);

}  // namespace leakline::python
