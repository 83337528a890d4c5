#include "interpose/tables/shadow_table.h"

#include <map>
#include <memory>
#include <random>

#include "tests/unit/catch.h"

namespace leakline {
namespace {

using Entry = ShadowTable::Entry;
using Entries = std::map<uintptr_t, Entry>;

constexpr uintptr_t kFirstRegion = 0x5555'0000'0000;
constexpr uintptr_t kSecondRegion = kFirstRegion + ShadowTable::kRegion;
constexpr Span kEverywhere = {0, uintptr_t{1} << arch::kAddressBits};

std::unique_ptr<ShadowTable> shadowing(std::initializer_list<uintptr_t> addresses) {
  auto table = std::make_unique<ShadowTable>();
  for (const uintptr_t address : addresses) table->decide(address, true);
  return table;
}

Entry put(const ShadowTable& table, uintptr_t address, Entry entry) {
  return ShadowTable::put(table.slot_for(address), address, entry);
}

Entry take(const ShadowTable& table, uintptr_t address) {
  return ShadowTable::take(table.slot_for(address), address);
}

Entries entries_in(const ShadowTable& table, Span span) {
  Entries entries;
  table.for_each_in(span, [&](uintptr_t address, Entry entry) {
    if (!entries.empty() && address <= entries.rbegin()->first) FAIL("out of order: " << address);
    entries[address] = entry;
  });
  return entries;
}

// Blocks of more than 16 bytes, packed as tightly as their alignment allows, across two regions.
class TightHeap {
 public:
  explicit TightHeap(uint64_t seed) : random_(seed) {}

  uintptr_t any_address() { return kSecondRegion - 2048 + random_() % 256 * 16; }
  Entry any_entry() {
    return {static_cast<uint32_t>(1 + random_() % 0xffffff),
            static_cast<uint32_t>(17 + random_() % 120)};
  }
  [[nodiscard]] bool has_room(uintptr_t address, uint32_t bytes) const {
    const auto next = live.lower_bound(address);
    if (next != live.end() && next->first < address + bytes) return false;
    return next == live.begin() ||
           std::prev(next)->first + std::prev(next)->second.bytes <= address;
  }

  Entries live;

 private:
  std::mt19937_64 random_;
};

TEST_CASE("the shadow table agrees with a map", "[tables]") {
  const auto table = shadowing({kFirstRegion, kSecondRegion});
  TightHeap heap(1);
  for (int step = 0; step < 100'000; ++step) {
    const uintptr_t address = heap.any_address();
    const Entry entry = heap.any_entry();
    bool agrees = true;
    if (heap.has_room(address, entry.bytes)) {
      agrees = put(*table, address, heap.live[address] = entry) == Entry{};
    } else {
      agrees =
          take(*table, address) == (heap.live.contains(address) ? heap.live[address] : Entry{});
      heap.live.erase(address);
    }
    if (!agrees) FAIL("step " << step << " at " << address);
  }
  CHECK(heap.live.size() > 10);
  CHECK(entries_in(*table, kEverywhere) == heap.live);
  const Span part = {kSecondRegion - 1008, kSecondRegion + 1008};
  CHECK(entries_in(*table, part) ==
        Entries(heap.live.lower_bound(part.begin), heap.live.lower_bound(part.end)));
}

TEST_CASE("frees that escape never make the shadow table invent an entry", "[tables]") {
  const auto table = shadowing({kFirstRegion, kSecondRegion});
  TightHeap heap(2);
  std::map<uint32_t, uint32_t> escaped;
  uint32_t replaced = 0;
  for (uint32_t cell = 1; cell < 100'000; ++cell) {
    const uintptr_t address = heap.any_address();
    const Entry entry = {cell, heap.any_entry().bytes};
    if (heap.has_room(address, entry.bytes)) {
      const Entry stale = put(*table, address, heap.live[address] = entry);
      if (stale.cell == 0) continue;
      if (!escaped.contains(stale.cell) || escaped[stale.cell] != stale.bytes) FAIL("at " << cell);
      replaced += escaped.erase(stale.cell);
    } else if (const auto freed = heap.live.extract(address)) {
      if (cell % 4 == 0) {
        escaped[freed.mapped().cell] = freed.mapped().bytes;
      } else if (take(*table, address) != freed.mapped()) {
        FAIL("at " << cell);
      }
    }
  }
  CHECK(replaced > 100);
}

TEST_CASE("the shadow table holds the extreme addresses and values", "[tables]") {
  constexpr uintptr_t kLast = kEverywhere.end - 16;
  constexpr Entry kLargest = {0xffffff, INT32_MAX};
  const Entries entries = {{16, {1, 0}}, {64, {2, 62}}, {128, {3, 63}}, {kLast, kLargest}};
  const auto table = shadowing({0, kLast});
  for (const auto& [address, entry] : entries) CHECK(put(*table, address, entry) == Entry{});
  CHECK(entries_in(*table, kEverywhere) == entries);
  CHECK(ShadowTable::fits(kLargest.cell, kLargest.bytes));
  CHECK_FALSE(ShadowTable::fits(kLargest.cell + 1, 0));
  CHECK_FALSE(ShadowTable::fits(1, uint64_t{kLargest.bytes} + 1));
}

TEST_CASE("only aligned addresses in a region with a shadow have a slot", "[tables]") {
  constexpr uintptr_t kSameIndex = kFirstRegion + (uintptr_t{1} << 32);
  const auto table = shadowing({kFirstRegion, kSameIndex});
  CHECK_FALSE(table->is_decided(kSecondRegion));
  table->decide(kSecondRegion, false);
  CHECK(table->is_decided(kSecondRegion));
  CHECK(table->slot_for(kFirstRegion + 16) != nullptr);
  for (const uintptr_t address : {kFirstRegion + 8, kFirstRegion + kEverywhere.end, kSameIndex,
                                  kSecondRegion, ShadowTable::kRegion, uintptr_t{0}}) {
    CHECK(table->slot_for(address) == nullptr);
  }
}

}  // namespace
}  // namespace leakline
