// The search, at exit, for heap blocks that nothing points to. Blocks; needs a side stack.
#pragma once

#include "interpose/sys/arch.h"

namespace leakline {

// `live` holds the registers of the innermost frame that belongs to the program. The frames
// further in lie over its dead ones, and would keep their stale pointers alive.
void find_lost_blocks(const arch::Registers& live);

}  // namespace leakline
