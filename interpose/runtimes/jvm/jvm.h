// Frames of HotSpot 17 to 25. Capturing can wait for a garbage collection to end.
#pragma once

#include "interpose/loader/elf.h"

namespace leakline::jvm {

// Needs a side stack.
void recognise(const loader::ElfObject& object);

}  // namespace leakline::jvm
