#include <algorithm>
#include <memory>
#include <random>
#include <thread>
#include <vector>

#include "interpose/format/hash.h"
#include "interpose/tables/block_filter.h"
#include "interpose/tables/child_index.h"
#include "interpose/tables/free_list.h"
#include "interpose/tables/intern_index.h"
#include "interpose/tables/lossy_cache.h"
#include "tests/unit/catch.h"

namespace leakline {
namespace {

TEST_CASE("a child is found through its own parent and hash", "[tables]") {
  constexpr uint32_t kItems = 20'000;
  const uint32_t owners = GENERATE(1, 30, 20'000);
  // Equal hashes make a long chain.
  const uint64_t hashes = GENERATE(1000, UINT64_MAX);
  std::mt19937_64 random(owners);
  ChildIndex<26> index;
  std::vector<std::pair<uint32_t, uint64_t>> places(kItems);
  for (uint32_t item = 1; item < kItems; ++item) {
    places[item] = {random() % owners, hash_of(random() % hashes)};
    index.add(places[item].first, places[item].second, item);
  }
  uint32_t wrong = 0;
  for (uint32_t item = 1; item < kItems; ++item) {
    const auto [owner, hash] = places[item];
    const auto is_it = [&](uint32_t other) { return other == item; };
    if (index.find(owner, hash, is_it) != item) ++wrong;
    if (index.find(owner + 1, hash, is_it) != 0) ++wrong;
  }
  CHECK(wrong == 0);
}

TEST_CASE("removing children leaves the others to be found", "[tables]") {
  constexpr uint32_t kParents = 4;
  const uint64_t hashes = GENERATE(3, UINT64_MAX);
  std::mt19937_64 random(hashes);
  ChildIndex<26> index;
  struct Child {
    uint32_t parent;
    uint64_t hash;
  };
  std::vector<std::optional<Child>> children(300);
  uint32_t wrong = 0;
  const auto is_found = [&](uint32_t item, Child child) {
    return index.find(child.parent, child.hash, [&](uint32_t other) { return other == item; }) ==
           item;
  };
  for (int step = 0; step < 20'000; ++step) {
    const auto item = static_cast<uint32_t>(kParents + random() % (children.size() - kParents));
    if (const auto child = std::exchange(children[item], std::nullopt)) {
      if (!is_found(item, *child)) ++wrong;
      index.remove(child->parent, child->hash, item);
      if (is_found(item, *child)) ++wrong;
    } else {
      children[item] = {static_cast<uint32_t>(random() % kParents), hash_of(random() % hashes)};
      index.add(children[item]->parent, children[item]->hash, item);
    }
  }
  for (uint32_t item = 0; item < children.size(); ++item) {
    if (children[item]) index.remove(children[item]->parent, children[item]->hash, item);
  }
  CHECK(wrong == 0);
  for (uint32_t parent = 0; parent < kParents; ++parent) CHECK_FALSE(index.has_children(parent));
}

TEST_CASE("the filter never denies an address that it holds", "[tables]") {
  // With the last stride they all share a byte, and saturate it.
  const uintptr_t stride = GENERATE(8, 48, 4096, 1 << 29);
  const unsigned percent_full = GENERATE(3, 90);
  CAPTURE(stride, percent_full);
  std::mt19937_64 random(stride);
  const auto filter = std::make_unique<BlockFilter>();
  filter->start_counting();
  std::vector<bool> held(1000);
  uint32_t denied = 0;
  for (int step = 0; step < 50'000; ++step) {
    const size_t place = random() % held.size();
    if (held[place] && !filter->may_hold(place * stride)) ++denied;
    const bool holds = random() % 100 < percent_full;
    if (holds != held[place]) holds ? filter->add(place * stride) : filter->remove(place * stride);
    held[place] = holds;
  }
  CHECK(denied == 0);
}

TEST_CASE("the filter denies a lone address's neighbours, and what was removed", "[tables]") {
  const auto filter = std::make_unique<BlockFilter>();
  filter->start_counting();
  filter->add(4096);
  CHECK_FALSE(filter->may_hold(4096 + 16));
  filter->add(4096 + 32);
  filter->remove(4096);
  CHECK(filter->may_hold(4096 + 32));
  filter->remove(4096 + 32);
  CHECK_FALSE(filter->may_hold(4096));
  CHECK_FALSE(filter->may_hold(4096 + 32));
}

TEST_CASE("the intern index keeps every entry as it grows", "[tables]") {
  constexpr uint64_t kKeys = 100'000;
  InternIndex index;
  CHECK(index.find(1) == 0);
  uint64_t right = 0;
  for (uint64_t i = 1; i <= kKeys; ++i) index.insert(hash_of(i), i);
  for (uint64_t i = 1; i <= kKeys; ++i) {
    if (index.find(hash_of(i)) == i && index.find(hash_of(i + kKeys)) == 0) ++right;
  }
  CHECK(right == kKeys);

  CHECK(index.insert(0, 7));
  CHECK(index.insert(0, 8));
  CHECK(index.find(0) == 8);
}

TEST_CASE("the cache forgets entries but never mistakes one", "[tables]") {
  const auto cache = std::make_unique<LossyCache<10>>();
  const auto hits_among = [&](uint64_t first, uint64_t last) {
    uint64_t hits = 0;
    for (uint64_t key = first; key <= last; ++key) {
      const uint64_t found = cache->find(key);
      if (found != 0 && found != key * 3) FAIL(key << " finds " << found);
      hits += found != 0 ? 1 : 0;
    }
    return hits;
  };
  for (uint64_t key = 1; key <= 200; ++key) cache->insert(key, key * 3);
  CHECK(hits_among(1, 400) == 200);
  for (uint64_t key = 201; key <= 20'000; ++key) cache->insert(key, key * 3);
  CHECK(hits_among(1, 20'000) > 4000);

  const uint64_t kept = hits_among(1, 19'000);
  cache->erase_if([](uint64_t key) { return key > 19'000; });
  CHECK(hits_among(19'001, 20'000) == 0);
  CHECK(hits_among(1, 19'000) == kept);
}

TEST_CASE("the cache grows to hold what keeps being asked for", "[tables]") {
  const uint64_t keys = GENERATE(200, 2000, 20'000);
  const auto cache = std::make_unique<LossyCache<14>>();
  uint64_t misses = 0;
  for (int round = 0; round < 4; ++round) {
    misses = 0;
    for (uint64_t key = 1; key <= keys; ++key) {
      if (cache->find(hash_of(key)) == key) continue;
      cache->insert(hash_of(key), key);
      ++misses;
    }
  }
  CHECK(misses < keys / 20);
}

TEST_CASE("the free list is a stack", "[tables]") {
  std::array<uint32_t, 4> links{};
  const auto link_of = [&](uint32_t index) -> uint32_t& { return links.at(index); };
  FreeList list;
  for (const uint32_t index : {2, 1, 3}) list.push(index, link_of);
  for (const uint32_t index : {3, 1, 2, 0, 0}) CHECK(list.pop(link_of) == index);
}

TEST_CASE("threads get aligned, zeroed memory that does not overlap", "[tables]") {
  std::array<std::vector<std::span<char>>, 8> taken;
  {
    std::vector<std::jthread> threads;
    threads.reserve(taken.size());
    for (auto& own : taken) {
      threads.emplace_back([&own] {
        for (size_t bytes = 1; bytes < 1'000'000; bytes += bytes / 16 + 1) {
          own.emplace_back(sys::allocate<char>(bytes), bytes);
        }
      });
    }
  }
  std::vector<std::span<char>> all;
  for (const auto& own : taken) all.insert(all.end(), own.begin(), own.end());
  std::ranges::sort(all, {}, [](std::span<char> block) { return block.data(); });
  uintptr_t end = 1;
  for (const std::span<char> block : all) {
    const uintptr_t begin = address_of(block.data());
    REQUIRE((begin >= end && begin % 64 == 0 && block.front() == 0 && block.back() == 0));
    end = begin + block.size();
  }
}

}  // namespace
}  // namespace leakline
