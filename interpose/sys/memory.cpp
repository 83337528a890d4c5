#include "interpose/sys/memory.h"

#include <sys/mman.h>

#include <algorithm>

namespace leakline::sys {
namespace {

constexpr size_t kAlignment = 64;
constexpr size_t kFirstChunk = size_t{1} << 20;
constexpr size_t kLargestChunk = size_t{16} << 20;
constexpr size_t kHugePage = size_t{2} << 20;
constexpr uintptr_t kClaimed = 1;

constinit std::array<Region, 8192> regions{};
constinit std::atomic<size_t> regions_used = 0;

class Arena {
 public:
  void* allocate(size_t bytes, bool is_dense) {
    bytes = round_up(bytes, kAlignment);
    if (bytes > kFirstChunk / 2) return map(bytes, is_dense);
    Chunk* chunk = current_.load(kAcquire);  // pairs with the exchange below
    for (;;) {
      if (chunk != nullptr) {
        const size_t offset = chunk->used.fetch_add(bytes, kRelaxed);
        if (offset + bytes <= chunk->bytes) return pointer_to(address_of(chunk) + offset);
      }
      size_t size = chunk == nullptr ? kFirstChunk : std::min(chunk->bytes * 4, kLargestChunk);
      auto* fresh = static_cast<Chunk*>(map(size, is_dense));
      if (fresh == nullptr) {
        size = round_up(sizeof(Chunk) + bytes, 16 * arch::kPage);
        fresh = static_cast<Chunk*>(map(size, is_dense));
        if (fresh == nullptr) return nullptr;
      }
      fresh->used.store(sizeof(Chunk), kRelaxed);
      fresh->bytes = size;
      if (current_.compare_exchange_strong(chunk, fresh)) {
        chunk = fresh;
      } else {
        unmap_region(fresh);
      }
    }
  }

 private:
  struct alignas(kAlignment) Chunk {
    std::atomic<size_t> used;
    size_t bytes;
  };

  static void* map(size_t bytes, bool is_dense) {
    void* region = map_region(bytes, Lifetime::process);
    if (region != nullptr && is_dense && bytes >= 2 * kHugePage)
      call(SYS_madvise, region, bytes, MADV_HUGEPAGE);
    return region;
  }

  std::atomic<Chunk*> current_ = nullptr;
};
LEAKLINE_PER_PROCESS Arena sparse;
LEAKLINE_PER_PROCESS Arena dense;

void* remember(long mapped, size_t bytes, Lifetime lifetime) {
  if (mapped < 0) return nullptr;
  for (size_t index = 0; index < regions.size(); ++index) {
    Region& region = regions[index];
    uintptr_t unused = 0;
    if (region.begin.load(kRelaxed) != 0 ||
        !region.begin.compare_exchange_strong(unused, kClaimed)) {
      continue;
    }
    region.bytes = round_up(bytes, arch::kPage);
    region.lifetime = lifetime;
    region.begin.store(mapped, kRelease);  // pairs with the readers of own_regions()
    for (size_t used = regions_used.load(kRelaxed); used <= index;) {
      regions_used.compare_exchange_weak(used, index + 1, kRelaxed);
    }
    return pointer_to(mapped);
  }
  call(SYS_munmap, mapped, bytes);
  return nullptr;
}

void unmap(Region& region) {
  const size_t bytes = region.bytes;
  call(SYS_munmap, region.begin.exchange(0), bytes);
}

// After the host's mlockall(MCL_FUTURE), a new mapping of ours would become resident at once and
// count against RLIMIT_MEMLOCK. Mapping one page, unlocking it and then enlarging it avoids both.
long map_unlocked(size_t bytes, int flags, int fd, size_t offset) {
  const size_t first = locks_new_mappings.load(kRelaxed) ? arch::kPage : bytes;
  const long mapped = call(SYS_mmap, 0, first, PROT_READ | PROT_WRITE, flags, fd, offset);
  if (mapped < 0 || first == bytes) return mapped;
  call(SYS_munlock, mapped, first);
  const long enlarged = call(SYS_mremap, mapped, first, bytes, MREMAP_MAYMOVE);
  if (enlarged < 0) call(SYS_munmap, mapped, first);
  return enlarged;
}

}  // namespace

LEAKLINE_PER_PROCESS std::atomic<bool> locks_new_mappings = false;

void* map_region(size_t bytes, Lifetime lifetime) {
  const long mapped = map_unlocked(bytes, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapped < 0) return nullptr;
  // Our tables are sparse, so huge pages would multiply their size.
  call(SYS_madvise, mapped, bytes, MADV_NOHUGEPAGE);
  if (lifetime == Lifetime::process) call(SYS_madvise, mapped, bytes, MADV_WIPEONFORK);
  return remember(mapped, bytes, lifetime);
}

void* map_file(int fd, size_t offset, size_t bytes, Lifetime lifetime) {
  return remember(map_unlocked(bytes, MAP_SHARED, fd, offset), bytes, lifetime);
}

void unmap_region(void* region) {
  for (Region& entry : std::span(regions.data(), regions_used.load(kRelaxed))) {
    if (entry.begin.load(kAcquire) == address_of(region)) return unmap(entry);
  }
}

[[gnu::noinline]] void* allocate(size_t bytes) { return sparse.allocate(bytes, false); }
[[gnu::noinline]] void* allocate_dense(size_t bytes) { return dense.allocate(bytes, true); }

std::span<const Region> own_regions() { return {regions.data(), regions_used.load(kRelaxed)}; }

void release_parent_regions(const void* except) {
  for (Region& region : std::span(regions.data(), regions_used.load(kRelaxed))) {
    const uintptr_t begin = region.begin.load(kRelaxed);
    if (begin > kClaimed && begin != address_of(except) && region.lifetime == Lifetime::process)
      unmap(region);
  }
}

}  // namespace leakline::sys
