#include "interpose/tables/block_table.h"

#include <map>
#include <memory>
#include <random>

#include "tests/unit/catch.h"
#include "tests/unit/own_memory.h"

namespace leakline {
namespace {

using Blocks = std::map<uintptr_t, uint64_t>;

constexpr uintptr_t kHeap = 0x5555'0000'0000;
constexpr uint64_t kLargestValue = (uint64_t{1} << BlockTable::kValueBits) - 1;

Blocks contents_of(const BlockTable& table) {
  Blocks blocks;
  table.for_each([&](uintptr_t address, uint64_t value) {
    if (!blocks.emplace(address, value).second) FAIL("listed twice: " << address);
  });
  return blocks;
}

TEST_CASE("the block table agrees with a map at every density", "[tables]") {
  const uintptr_t stride = GENERATE(8, 16, 48, 520, 4096, 1 << 20, (1 << 24) + 8);
  const unsigned percent_full = GENERATE(5, 50, 98);
  CAPTURE(stride, percent_full);
  const uint64_t places = stride > 4096 ? 200 : 4000;
  std::mt19937_64 random(stride + percent_full);
  const auto table = std::make_unique<BlockTable>();
  Blocks model;
  for (int step = 0; step < 60'000; ++step) {
    const uintptr_t address = kHeap + random() % places * stride;
    const uint64_t held = model.contains(address) ? model[address] : 0;
    bool agrees = table->find(address) == held;
    if (random() % 100 < percent_full) {
      model[address] = 1 + random() % kLargestValue;
      agrees &= table->insert(address, model[address]) == held;
    } else {
      model.erase(address);
      agrees &= table->take(address) == held;
    }
    if (!agrees) FAIL("step " << step << " at " << address);
  }
  CHECK(contents_of(*table) == model);
}

TEST_CASE("the block table holds the extreme addresses and values", "[tables]") {
  constexpr uintptr_t kEnd = uintptr_t{1} << arch::kAddressBits;
  const Blocks blocks = {{0, 1}, {8, kLargestValue}, {kEnd - 4096, 1}, {kEnd - 8, kLargestValue}};
  const auto table = std::make_unique<BlockTable>();
  for (const auto& [address, value] : blocks) CHECK(table->insert(address, value) == 0);
  CHECK(table->insert(kEnd, 1) == BlockTable::kNoMemory);
  CHECK(table->take(kEnd + 8) == 0);
  CHECK(contents_of(*table) == blocks);
}

TEST_CASE("endless churn does not grow the block table", "[tables]") {
  // As in a real heap, a freed place is used again, here at a new offset each time.
  constexpr uintptr_t kPlace = 128;
  std::vector<uintptr_t> live(8192);
  std::mt19937_64 random(1);
  const auto table = std::make_unique<BlockTable>();
  size_t wrong = 0;
  const auto churn = [&](int pairs) {
    while (pairs-- > 0) {
      const size_t place = random() % live.size();
      if (live[place] != 0) wrong += table->take(live[place]) != place + 1 ? 1 : 0;
      live[place] = kHeap + place * kPlace + random() % (kPlace / 8) * 8;
      wrong += table->insert(live[place], place + 1) != 0 ? 1 : 0;
    }
  };
  churn(1'000'000);
  const size_t settled = own_resident_bytes();
  churn(10'000'000);
  CHECK(own_resident_bytes() <= settled + arch::kPage);
  CHECK(wrong == 0);
  CHECK(contents_of(*table).size() == live.size());
}

TEST_CASE("the block table stays small whatever the blocks' size", "[tables]") {
  constexpr uint64_t kBlocks = 400'000;
  const uintptr_t stride = GENERATE(8, 16, 32, 48, 80, 112, 144, 208, 272, 400, 448, 528, 4112);
  CAPTURE(stride);
  const auto table = std::make_unique<BlockTable>();
  const size_t before = own_resident_bytes();
  for (uint64_t i = 0; i < kBlocks; ++i) table->insert(kHeap + i * stride, i + 1);
  CHECK((own_resident_bytes() - before) / kBlocks < 40);
}

TEST_CASE("the block table holds 20 million blocks", "[tables]") {
  constexpr uint64_t kBlocks = 20'000'000;
  const auto address = [](uint64_t number) { return kHeap + number * 48; };
  const auto table = std::make_unique<BlockTable>();
  const size_t before = own_resident_bytes();
  size_t wrong = 0;
  for (uint64_t i = 0; i < kBlocks; ++i) wrong += table->insert(address(i), i + 1) != 0 ? 1 : 0;
  CHECK((own_resident_bytes() - before) / kBlocks < 40);
  for (uint64_t i = 0; i < kBlocks; ++i) wrong += table->take(address(i)) != i + 1 ? 1 : 0;
  CHECK(wrong == 0);
  CHECK(contents_of(*table).empty());
}

}  // namespace
}  // namespace leakline
