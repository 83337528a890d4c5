// Which heap blocks are recorded, and their counts. Lock-free, unless the event ends with a pulse;
// may run in a signal handler.
#pragma once

#include "interpose/format/settings.h"
#include "interpose/kinds/heap/blocks.h"
#include "interpose/record/event.h"

namespace leakline::heap {

void configure(format::Mode mode, uint64_t longest_interval);
// Leaves exact mode for good.
void start_sampling();

// Bytes until this thread's next sample. 0 while every block is recorded.
LEAKLINE_PER_THREAD inline uint64_t countdown = 0;

// The fast path of an allocation: true if the block is not to be recorded.
[[gnu::always_inline]] inline bool skips(size_t bytes) {
  if (bytes >= countdown) return false;
  countdown -= bytes;
  return true;
}

// The fast path of a release: false if the real call is all that it takes.
[[gnu::always_inline]] inline bool watches_release(const void* block) {
  const unsigned readers = stack::known_readers();
  // The usual answer takes a single branch.
  if ((blocks::filter.state_near(address_of(block)) | readers) == 0) [[likely]]
    return false;
  return readers != 0 || blocks::may_be_recorded(block);
}

// For each allocation that skips() did not pass over, whether or not it succeeded.
void record(const void* block, size_t bytes, const CallSite& caller);
void release(const void* block);

// The two halves of record(). The first also draws the distance to the next sample.
Block choose_site(Event& event, size_t bytes, const CallSite& caller, uint16_t flags);
void add(Event& event, const void* address, Block block);

// free and realloc use take() before the real call, and then drop the record or put it back.
Block take(const void* block);
void drop(Block taken);
void put_back(const void* block, Block taken);

// For an allocator that asked malloc for more than its caller did.
void correct_size(const void* block, size_t bytes);

// Whether the program has taken memory with sbrk, which then lies among the allocator's.
bool program_moved_break();

}  // namespace leakline::heap
