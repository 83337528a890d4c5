// Frames of the code that Julia 1.12 compiles while it runs. Its system and package images are
// ordinary shared objects, which the report names from their debug information.
// Naming a new frame takes Julia's locks.
#pragma once

#include "interpose/loader/elf.h"

namespace leakline::julia {

// Needs a side stack.
void recognise(const loader::ElfObject& object);

}  // namespace leakline::julia
