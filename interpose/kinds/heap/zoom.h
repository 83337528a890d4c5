// Small blocks that are kept can pin holes hundreds of times their size, and the usual samples miss
// them. So while the allocator's unused memory keeps rising, auto mode samples by count as well.
// May run in a signal handler.
#pragma once

#include "interpose/format/terms.h"

namespace leakline::zoom {

// How many times the usual share of the time its own captures may take.
inline constexpr int64_t kBudgetFactor = 8;
// A larger block is no likelier to be one of its samples, which thus go by count.
inline constexpr uint64_t kSmallBlock = 256;

bool is_on();

// For each pulse, with the resident bytes that the allocator has not handed out.
void note_unused(float bytes, format::Tick now);

}  // namespace leakline::zoom
