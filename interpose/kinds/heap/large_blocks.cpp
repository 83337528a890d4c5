#include "interpose/kinds/heap/large_blocks.h"

#include "interpose/ledger/cells.h"
#include "interpose/sys/residency.h"

namespace leakline::large_blocks {
namespace {

// An entry's key is one of these, or a block's address. Once count_pages() has set kCounted in it,
// only that function may make the entry unused again.
constexpr uintptr_t kUnused = 0;
constexpr uintptr_t kCounted = 1;
constexpr uintptr_t kBeingAdded = 2;
constexpr uintptr_t kFreedSinceCount = 4;

struct Entry {
  std::atomic<uintptr_t> key;
  size_t bytes;
  format::Ref cell;
  int64_t untouched;
};
LEAKLINE_PER_PROCESS std::array<Entry, 128> entries{};

bool replace_key(Entry& entry, uintptr_t from, uintptr_t to) {
  return entry.key.load(kRelaxed) == from && entry.key.compare_exchange_strong(from, to);
}

int64_t untouched_bytes(uintptr_t address, size_t bytes) {
  const Span pages = {round_up(address, arch::kPage), page_of(address + bytes)};
  return static_cast<int64_t>(pages.end - pages.begin - sys::resident_bytes(pages));
}

}  // namespace

[[gnu::noinline]] void add(const void* address, Block block) {
  for (Entry& entry : entries) {
    if (!replace_key(entry, kUnused, kBeingAdded)) continue;
    entry.bytes = block.bytes;
    entry.cell = block.cell;
    entry.untouched = 0;
    return entry.key.store(address_of(address));
  }
}

[[gnu::noinline]] void remove(const void* address) {
  for (Entry& entry : entries) {
    if (replace_key(entry, address_of(address), kUnused) ||
        replace_key(entry, address_of(address) | kCounted, kFreedSinceCount))
      return;
  }
}

void count_pages(format::Tick now) {
  for (Entry& entry : entries) {
    const uintptr_t key = entry.key.load();
    const bool is_live = key > kFreedSinceCount;
    if (is_live ? !replace_key(entry, key, key | kCounted) : key != kFreedSinceCount) continue;
    const int64_t untouched = is_live ? untouched_bytes(key & ~kCounted, entry.bytes) : 0;
    ledger::change_pages(entry.cell, untouched - std::exchange(entry.untouched, untouched), now);
    if (untouched == 0) entry.key.store(kUnused);
  }
}

}  // namespace leakline::large_blocks
