// The library's own memory, straight from the kernel. Lock-free; may run in a signal handler.
#pragma once

#include <span>

#include "interpose/sys/raw.h"

namespace leakline::sys {

enum class Lifetime : uint8_t {
  process,    // a forked child starts without it
  inherited,  // a forked child keeps a copy
};

// Whether the host has asked for mlockall(MCL_FUTURE).
extern std::atomic<bool> locks_new_mappings;

// Zeroed pages that last as long as the process. Null if the kernel refuses.
void* map_region(size_t bytes, Lifetime lifetime);
// A shared mapping, or null on failure.
void* map_file(int fd, size_t offset, size_t bytes, Lifetime lifetime = Lifetime::process);
void unmap_region(void* region);

// Zeroed, aligned to a cache line, never freed, and gone after fork. Null if there is no memory.
void* allocate(size_t bytes);

// Like allocate(), for memory of which nearly every page gets touched. Beyond the first MiB it
// takes huge pages, since page faults and TLB misses would dominate.
void* allocate_dense(size_t bytes);

template <class T>
T* allocate(size_t count = 1) {
  return static_cast<T*>(allocate(sizeof(T) * count));
}

struct Region {
  std::atomic<uintptr_t> begin;  // 0 for an unused entry
  size_t bytes;
  Lifetime lifetime;
};
std::span<const Region> own_regions();

// For a new child, while it has one thread.
void release_parent_regions(const void* except);

}  // namespace leakline::sys
