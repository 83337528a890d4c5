// The recorded heap blocks by address. Lock-free; may run in a signal handler.
#pragma once

#include "interpose/record/block_map.h"
#include "interpose/sys/callback.h"
#include "interpose/tables/block_filter.h"

namespace leakline::blocks {

void configure(bool records_every_block);

extern BlockFilter filter;

// The fast path of a release: false if the block is certainly not recorded.
[[gnu::always_inline]] inline bool may_be_recorded(const void* block) {
  return filter.may_hold(address_of(block));
}

// Starts to load the place of its record, which is seldom in the cache.
void prefetch(const void* block);

// Returns the block that it replaced, which happens when a free escaped the hooks. Nothing if
// there is no memory.
std::optional<Block> insert(const void* pointer, Block block);

// Whether a recorded block starts there. Any thread may ask, of any address.
bool contains(uintptr_t address);

// Removes the block's record.
Block take(const void* block);

// In order of page.
void for_each(Callback<uintptr_t, Block> visit);

}  // namespace leakline::blocks
