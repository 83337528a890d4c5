// Tells the command which line makes a container grow, by waiting for its buffer to be replaced.
// That costs nothing meanwhile, and needs no sample to fall on the buffer.
#pragma once

#include "interpose/record/event.h"

namespace leakline::growth_watches {

// Follows each watched container to its current buffer. Only in a pulse, with private descriptors.
void follow();

extern std::atomic<bool> has_any;
void before_release(const void* block, bool is_resize);

}  // namespace leakline::growth_watches
