// Finds numbered items by the item that they are attached to and a hash. Lock-free; may run in a
// signal handler.
//
// Each item has a binary tree of its attachments, in which the hash's bits choose the way. The
// links lie in the order of the numbers. So unlike in a hash table, work on recent items stays in
// the cache, however many there are.
#pragma once

#include "interpose/tables/sparse_array.h"

namespace leakline {

template <int kNumberBits>
class ChildIndex {
 public:
  // The first that is_wanted(number) accepts, or 0.
  template <class IsWanted>
  uint32_t find(uint32_t owner, uint64_t hash, IsWanted is_wanted) const {
    const Links* links = links_.find(owner);
    const uint32_t tag = tag_of(hash);
    uint32_t found = links == nullptr ? 0 : links->root.load(kAcquire);  // pairs with attach()
    for (; found != 0; hash = std::rotr(hash, 1)) {
      const uint32_t item = found % kItems;
      if (found - item == tag && is_wanted(item)) return item;
      found = links_[item].below[hash % 2].load(kAcquire);
    }
    return 0;
  }

  // An item is not 0, and is attached once. False if there is no memory.
  bool attach(uint32_t owner, uint64_t hash, uint32_t item) {
    Links* links = links_.make(owner);
    if (links == nullptr || links_.make(item) == nullptr) return false;
    const uint32_t tagged = tag_of(hash) | item;
    for (Link* link = &links->root;; hash = std::rotr(hash, 1)) {
      uint32_t found = link->load(kAcquire);
      if (found == 0 && link->compare_exchange_strong(found, tagged)) return true;
      link = &links_[found % kItems].below[hash % 2];
    }
  }

 private:
  // An item, below a few bits of its hash that spare most visits to a wrong one.
  using Link = std::atomic<uint32_t>;
  struct Links {
    Link root;
    std::array<Link, 2> below;
  };

  static constexpr uint32_t kItems = 1U << kNumberBits;
  static uint32_t tag_of(uint64_t hash) {
    return static_cast<uint32_t>(hash >> 32) & ~(kItems - 1);
  }

  SparseArray<Links, kNumberBits, 12, 7, sys::allocate_dense> links_;
};

}  // namespace leakline
