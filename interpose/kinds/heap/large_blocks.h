// The large heap blocks whose pages are not all resident yet. Such a block, like a replay buffer
// from calloc, makes memory climb with no further call. Lock-free; may run in a signal handler.
#pragma once

#include "interpose/record/block_map.h"

namespace leakline::large_blocks {

inline constexpr size_t kLeastBytes = 8 << 20;

// A block that finds no place here counts as resident.
void add(const void* address, Block block);
void remove(const void* address);

// Brings the cells' counts of untouched pages up to date. One thread at a time, on a side stack.
void count_pages(format::Tick now);

}  // namespace leakline::large_blocks
