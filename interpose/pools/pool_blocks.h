// The blocks that the libraries' pools hand out. They need a table of their own, since a pool's
// first block can have the address of its segment. Lock-free, unless the event ends with a pulse.
#pragma once

#include "interpose/record/block_map.h"
#include "interpose/record/event.h"

namespace leakline::pools {

// While one lives, what this thread maps or allocates is a segment of that pool.
class Inside {
 public:
  explicit Inside(Pool pool) : outer_(std::exchange(this_thread.pool, pool)) {}
  ~Inside() { this_thread.pool = outer_; }
  Inside(const Inside&) = delete;
  Inside& operator=(const Inside&) = delete;

 private:
  Pool outer_;
};

// After the pool has handed the block out.
void record(Pool pool, const void* block, size_t bytes, const CallSite& caller);
void add(Event& event, const void* address, Block block);

// Take the record before the pool gets the block back. Then give it to heap::drop, or put it back.
Block take(const void* block);
void put_back(const void* block, Block taken);

}  // namespace leakline::pools
