// Small blocks that are kept can pin holes hundreds of times their size, and the usual samples miss
// them. So while the allocator's unused memory keeps rising, auto mode samples more finely. May run
// in a signal handler.
#pragma once

#include "interpose/format/terms.h"

namespace leakline::zoom {

// How many times the usual share of the time the captures may take just now.
int64_t factor(format::Tick now);

// For each pulse, with the resident bytes that the allocator has not handed out.
void note_unused(float bytes, format::Tick now);

}  // namespace leakline::zoom
