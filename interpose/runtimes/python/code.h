// CPython's code objects: which one an address stands for, and its names and lines.
// Lock-free; may run in a signal handler.
#pragma once

#include "interpose/format/hash.h"
#include "interpose/runtimes/python/layout.h"
#include "interpose/stack/runtime.h"

namespace leakline::python {

// Of the interpreter that was recognised.
extern Layout layout;

// Wraps the type's destructor.
void watch_code_objects(uintptr_t type);
// For an interpreter that is unloaded, which frees its code objects without that destructor.
void forget_code_objects();
uintptr_t type_of_code();
bool is_code(uintptr_t object);

// How many code objects have been destroyed so far.
uint64_t dead_code_count();
// A key from the address and the count of code objects that have died there. A new code object
// usually gets the address of a dead one, so the address alone does not identify it.
uint64_t life_of(uintptr_t code);

inline uint64_t key_of(uintptr_t code, uintptr_t position) {
  return hash_of(life_of(code), position);
}

enum class CodeOrigin : uint8_t { user = 1, library, import_machinery };
// A rough guess from the name of the code's file, which errs towards `user`.
CodeOrigin origin_of(uintptr_t code);

// Whether it was made from a string or for a dataclass, so that its file says nothing of its
// author.
bool is_generated(uintptr_t code);

// `position` is in the unit of that version's line table. No location if it is no code object.
// A frame of the calling thread has to keep the code alive.
stack::Location locate_in_code(uintptr_t code, uintptr_t position);

}  // namespace leakline::python
