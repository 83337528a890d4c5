// The record of mappings. Takes a lock with signals blocked; may run in a signal handler.
#pragma once

#include "interpose/kinds/shm/segments.h"
#include "interpose/sys/callback.h"

namespace leakline::mappings {

// The kernel can give a range to another thread the moment it is free. So a call that unmaps takes
// a ticket first, and afterwards removes only what was recorded before that.
using Ticket = uint64_t;
Ticket take_ticket();

inline Span pages_at(const void* address, size_t bytes) {
  return {address_of(address), address_of(address) + round_up(bytes, arch::kPage)};
}

void mapped(Span pages, int protection, int fd, CallSite caller);
void unmapped(Span pages, Ticket ticket);
// `old_pages` is empty where mremap left the old mapping in place.
void remapped(uintptr_t old_address, Span old_pages, Span pages, Ticket ticket, CallSite caller);

// For a segment that libc or the kernel mapped by some other call. It is no unit of kind mmap.
void attached(Span pages, const segments::Sighting& segment, const CallSite* caller);
// The pages from `address` to the end of its mapping.
Span extent_at(uintptr_t address);

// Finds the segments that a forked child has mapped.
void note_inherited();

// Brings the cells' counts of resident pages up to date.
void count_pages(format::Tick now);

// What the allocator has mapped to serve malloc.
int64_t allocator_bytes();

// Calls visit(pages, is_allocators).
void for_each_range(Callback<Span, bool> visit);

}  // namespace leakline::mappings
