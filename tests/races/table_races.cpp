// The lock-free tables under ThreadSanitizer. The threads check results and share nothing else, so
// that the test adds no ordering which would hide a race.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <random>
#include <thread>
#include <vector>

#include "interpose/format/hash.h"
#include "interpose/tables/block_table.h"
#include "interpose/tables/child_index.h"
#include "interpose/tables/free_list.h"
#include "interpose/tables/intern_index.h"
#include "interpose/tables/lossy_cache.h"
#include "interpose/tables/shadow_table.h"

namespace leakline::sys {

// The sanitizer does not see the real one's system calls. It does see this zeroing, and so checks
// that new memory is published in order.
void* allocate(size_t bytes) {
  bytes = round_up(bytes, 64);
  void* memory = std::aligned_alloc(64, bytes);
  return memory == nullptr ? nullptr : std::memset(memory, 0, bytes);
}

void* allocate_dense(size_t bytes) { return allocate(bytes); }

}  // namespace leakline::sys

namespace leakline {
namespace {

constexpr uint64_t kThreads = 8;

void expect(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "failed: %s\n", what);
  std::abort();
}

template <class Work>
void on_all_threads(Work work) {
  std::atomic<uint64_t> started = 0;
  std::vector<std::jthread> threads;
  for (uint64_t thread = 0; thread < kThreads; ++thread) {
    threads.emplace_back([&, thread] {
      started.fetch_add(1, kRelaxed);
      while (started.load(kRelaxed) < kThreads) std::this_thread::yield();
      work(thread);
    });
  }
}

uint64_t value_for(uint64_t key) { return mix(1, key) >> (64 - BlockTable::kValueBits) | 1; }

// Neighbouring addresses belong to different threads, which so race to make each line and leaf.
// A block goes through a mailbox to whichever thread frees it, and that thread uses it again.
void blocks_are_freed_by_other_threads() {
  constexpr uint64_t kEach = 40'000;
  static BlockTable table;
  static std::array<std::atomic<uintptr_t>, 4096> mailboxes;
  std::atomic<uint64_t> kept = 0;
  on_all_threads([&](uint64_t thread) {
    std::mt19937_64 random(thread);
    for (uint64_t round = 0; round < kEach; ++round) {
      const uint64_t number = round * kThreads + thread;
      const uintptr_t address = ((number / 8192 + 1) << 34) + number % 8192 * 8;
      expect(table.insert(address, value_for(address)) == 0, "a new block replaces nothing");
      const uintptr_t other = mailboxes[random() % mailboxes.size()].exchange(address);
      if (other == 0) continue;
      expect(table.take(other) == value_for(other), "a block keeps its value");
      expect(table.find(other) == 0, "a freed block is gone");
      if (random() % 2 == 0) continue;
      expect(table.insert(other, value_for(other)) == 0, "a freed address can be used again");
      kept.fetch_add(1, kRelaxed);
    }
  });
  uint64_t live = 0;
  table.for_each([&](uintptr_t address, uint64_t value) {
    expect(value == value_for(address), "a listed block has its value");
    ++live;
  });
  expect(live == kept + mailboxes.size(), "exactly the live blocks are listed");
}

// Neighbouring blocks belong to different threads, which so race to decide on each region.
void neighbours_share_a_shadow() {
  constexpr uint32_t kBlocks = 200'000;
  constexpr uint32_t kStride = 80;
  static ShadowTable table;
  on_all_threads([&](uint64_t thread) {
    for (auto number = static_cast<uint32_t>(thread + 1); number <= kBlocks; number += kThreads) {
      const uintptr_t address = uintptr_t{number} * kStride;
      if (!table.is_decided(address)) table.decide(address, true);
      ShadowTable::Slot* slot = table.slot_for(address);
      const ShadowTable::Entry entry = {number, number % kStride};
      expect(ShadowTable::put(slot, address, entry).cell == 0, "a new block replaces nothing");
      if (number % 2 == 0) expect(ShadowTable::take(slot, address) == entry, "it keeps its entry");
    }
  });
  uint64_t live = 0;
  table.for_each_in({0, uintptr_t{kBlocks + 1} * kStride}, [&](uintptr_t address, auto entry) {
    expect(address == uintptr_t{entry.cell} * kStride && entry.bytes == entry.cell % kStride,
           "a listed block has its entry");
    ++live;
  });
  expect(live == kBlocks / 2, "exactly the live blocks are listed");
}

// The values point to plain data, as the library's point into the ledger.
void interned_values_are_published_while_the_index_grows() {
  constexpr uint64_t kKeys = 50'000;
  static InternIndex index;
  std::vector<uint64_t> records(kThreads * kKeys);
  std::atomic<uint64_t> stored = 0;
  on_all_threads([&](uint64_t thread) {
    for (uint64_t step = 0; step < kKeys; ++step) {
      const uint64_t key = mix(2, (step + thread * 1000) % kKeys);
      if (const uint64_t found = index.find(key)) {
        expect(*pointer_to<uint64_t>(found) == key, "a key finds its own record");
        continue;
      }
      uint64_t& record = records[thread * kKeys + step];
      record = key;
      expect(index.insert(key, address_of(&record)), "there is room for a key");
      stored.fetch_add(1, kRelaxed);
    }
  });
  expect(stored >= kKeys && stored < 2 * kKeys, "most keys are stored once");
}

void racing_children_are_all_found() {
  constexpr uint32_t kEach = 20'000;
  static ChildIndex<26> index;
  std::vector<uint64_t> records(kThreads * kEach + 1);
  on_all_threads([&](uint64_t thread) {
    for (uint32_t step = 0; step < kEach; ++step) {
      const auto item = static_cast<uint32_t>(step * kThreads + thread + 1);
      const uint64_t key = records[item] = mix(3, item);
      expect(index.add(step / 16, key, item), "there is room for a child");
      const auto has_key = [&](uint32_t other) { return records[other] == key; };
      expect(index.find(step / 16, key, has_key) == item, "no child is lost");
    }
  });
}

void cache_never_mixes_two_writes() {
  static LossyCache<9> cache;
  std::atomic<uint64_t> hits = 0;
  on_all_threads([&](uint64_t thread) {
    std::mt19937_64 random(thread);
    for (int round = 1; round <= 100'000; ++round) {
      const uint64_t key = 0x400000 + random() % 4096;
      if (const uint64_t found = cache.find(key)) {
        expect(found == value_for(key), "a key finds its own value");
        hits.fetch_add(1, kRelaxed);
      } else {
        cache.insert(key, value_for(key));
      }
      if (round % 10'000 == 0) cache.erase_if([](uint64_t stale) { return stale % 2 == 0; });
    }
  });
  expect(hits > 100'000, "the cache keeps entries");
}

void free_list_gives_an_item_to_one_thread() {
  constexpr uint32_t kItems = 4;
  constexpr uint64_t kEach = 50'000;
  struct Item {
    uint32_t link;
    uint64_t uses;  // plain, so that two owners at once are a race
  };
  static std::array<Item, kItems + 1> items;
  static FreeList list;
  const auto link_of = [](uint32_t index) -> uint32_t& { return items[index].link; };
  for (uint32_t index = 1; index <= kItems; ++index) list.push(index, link_of);
  on_all_threads([&](uint64_t /*thread*/) {
    for (uint64_t round = 0; round < kEach; ++round) {
      uint32_t index = 0;
      while ((index = list.pop(link_of)) == 0) std::this_thread::yield();
      ++items[index].uses;
      list.push(index, link_of);
    }
  });
  uint64_t uses = 0;
  for (uint32_t left = kItems; left > 0; --left) {
    const uint32_t index = list.pop(link_of);
    expect(index != 0, "no item is lost");
    uses += items[index].uses;
  }
  expect(list.pop(link_of) == 0, "no item is listed twice");
  expect(uses == kThreads * kEach, "no use is lost");
}

}  // namespace
}  // namespace leakline

int main() {
  leakline::blocks_are_freed_by_other_threads();
  leakline::neighbours_share_a_shadow();
  leakline::interned_values_are_published_while_the_index_grows();
  leakline::racing_children_are_all_found();
  leakline::cache_never_mixes_two_writes();
  leakline::free_list_gives_an_item_to_one_thread();
}
