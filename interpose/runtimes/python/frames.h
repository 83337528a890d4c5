// CPython's frames, read straight from the calling thread's state, with or without the GIL.
// Never blocks.
#pragma once

#include "interpose/loader/elf.h"

namespace leakline::python {

// Needs a side stack.
void recognise(const loader::ElfObject& object);

}  // namespace leakline::python
