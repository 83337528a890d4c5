// Small blocks that are kept can pin holes hundreds of times their size, and the usual samples miss
// them. So while the allocator's unused memory keeps rising, auto mode samples by count as well.
// May run in a signal handler.
#pragma once

#include "interpose/format/terms.h"

namespace leakline::zoom {

// While zoom is on, captures may take this many times their usual share of the time.
inline constexpr int64_t kBudgetFactor = 8;
// Zoom treats any larger block as if it had this size, so that its samples go by count, not bytes.
inline constexpr uint64_t kSmallBlock = 256;

bool is_on();

// For each pulse, with the resident bytes that the allocator has not handed out.
void note_unused(float bytes, format::Tick now);

}  // namespace leakline::zoom
