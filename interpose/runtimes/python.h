// CPython's frames, read straight from the calling thread's state, with or without the GIL.
// Never blocks.
#pragma once

#include "interpose/sys/elf.h"

namespace leakline::python {

// Needs a side stack.
void recognise(const sys::ElfObject& object);

}  // namespace leakline::python
