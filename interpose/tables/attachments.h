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
class Attachments {
 public:
  // The first that is_wanted(number) accepts, or 0.
  template <class IsWanted>
  uint32_t find(uint32_t owner, uint64_t hash, IsWanted is_wanted) const {
    const Links* links = links_.find(owner);
    uint32_t item = links == nullptr ? 0 : links->root.load(kAcquire);  // pairs with attach()
    for (; item != 0 && !is_wanted(item); hash = std::rotr(hash, 1))
      item = links_.find(item)->below[hash % 2].load(kAcquire);
    return item;
  }

  // An item is not 0, and is attached once. False if there is no memory.
  bool attach(uint32_t owner, uint64_t hash, uint32_t item) {
    Links* links = links_.make(owner);
    if (links == nullptr || links_.make(item) == nullptr) return false;
    for (Link* link = &links->root;; hash = std::rotr(hash, 1)) {
      uint32_t found = link->load(kAcquire);
      if (found == 0 && link->compare_exchange_strong(found, item)) return true;
      link = &links_.find(found)->below[hash % 2];
    }
  }

 private:
  using Link = std::atomic<uint32_t>;
  struct Links {
    Link root;
    std::array<Link, 2> below;
  };

  SparseArray<Links, kNumberBits, 12, 7> links_;
};

}  // namespace leakline
