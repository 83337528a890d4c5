// The record of heap blocks. Lock-free; may run in a signal handler.
#pragma once

#include "interpose/format/settings.h"
#include "interpose/resources/event.h"
#include "interpose/sys/callback.h"

namespace leakline::heap {

void configure(format::Mode mode, uint64_t longest_interval);

// Bytes until this thread's next sample. 0 while every block is recorded.
LEAKLINE_PER_THREAD inline uint64_t countdown = 0;

// The fast path of an allocation: true if the block is not to be recorded.
[[gnu::always_inline]] inline bool skips(size_t bytes) {
  if (bytes >= countdown) return false;
  countdown -= bytes;
  return true;
}

// Counts the recorded blocks by a few bits of their address. In exact mode the mask is 0 and the
// first counter stays set, so that nothing needs counting.
inline constexpr int kFilterShift = 9;
extern std::array<uint8_t, size_t{1} << 20> filter;
extern uintptr_t filter_mask;

// The fast path of a release: false if the block is certainly not recorded.
[[gnu::always_inline]] inline bool may_be_recorded(const void* block) {
  return atomically(filter[address_of(block) >> kFilterShift & filter_mask]).load(kRelaxed) != 0;
}

struct Block {
  Ref cell = 0;  // 0 if there is no such block
  uint64_t bytes = 0;
  uint64_t weight = 1;
};

// For each allocation that skips() did not pass over, whether or not it succeeded.
void record(const void* block, size_t bytes, CallSite caller);
void release(const void* block);

// realloc takes the record out before the real call, and then drops it or puts it back.
Block take(const void* block);
void drop(Block taken);
void put_back(const void* block, Block taken);

// For an allocator that asked malloc for more than its caller did.
void correct_size(const void* block, size_t bytes);

// In order of page.
void for_each_block(Callback<uintptr_t, Block> visit);

// Whether the program has taken memory with sbrk, which then lies among the allocator's.
bool program_moved_break();

}  // namespace leakline::heap
