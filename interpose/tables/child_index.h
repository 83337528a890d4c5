// Finds numbered items by their parent, which is another item, and a hash. Lock-free; may run in a
// signal handler.
//
// Each item has a binary tree of its children, in which the hash's bits choose the way. The links
// lie in the order of the numbers. So unlike in a hash table, work on recent items stays in the
// cache, however many there are.
#pragma once

#include "interpose/tables/sparse_array.h"

namespace leakline {

template <int kNumberBits>
class ChildIndex {
 public:
  // The first that is_wanted(number) accepts, or 0.
  template <class IsWanted>
  uint32_t find(uint32_t parent, uint64_t hash, IsWanted is_wanted) const {
    const Links* links = links_.find(parent);
    const uint32_t tag = tag_of(hash);
    uint32_t found = links == nullptr ? 0 : links->root.load(kAcquire);  // pairs with add()
    for (; found != 0; hash = std::rotr(hash, 1)) {
      const uint32_t item = found % kItems;
      if (found - item == tag && is_wanted(item)) return item;
      found = links_[item].below[hash % 2].load(kAcquire);
    }
    return 0;
  }

  [[nodiscard]] bool has_children(uint32_t parent) const {
    const Links* links = links_.find(parent);
    return links != nullptr && links->root.load(kRelaxed) != 0;
  }

  // An item is not 0, and has one parent at a time. False if there is no memory.
  bool add(uint32_t parent, uint64_t hash, uint32_t item) {
    Links* links = links_.make(parent);
    if (links == nullptr || links_.make(item) == nullptr) return false;
    const uint32_t tagged = tag_of(hash) | item;
    for (Link* link = &links->root;; hash = std::rotr(hash, 1)) {
      uint32_t found = link->load(kAcquire);
      if (found == 0 && link->compare_exchange_strong(found, tagged)) return true;
      link = &links_[found % kItems].below[hash % 2];
    }
  }

  // For an item that was added with these arguments. No other thread may be using that parent.
  void remove(uint32_t parent, uint64_t hash, uint32_t item) {
    Link* link = &links_[parent].root;
    for (; link->load(kRelaxed) % kItems != item; hash = std::rotr(hash, 1))
      link = &below(*link)[hash % 2];
    // Any leaf under the item can take its place, since its hash leads there too.
    Link* leaf = link;
    while (below(*leaf)[0].load(kRelaxed) != 0 || below(*leaf)[1].load(kRelaxed) != 0)
      leaf = &below(*leaf)[below(*leaf)[0].load(kRelaxed) != 0 ? 0 : 1];
    const uint32_t successor = leaf->exchange(0, kRelaxed);
    if (leaf == link) return;
    link->store(successor, kRelaxed);
    for (const int side : {0, 1})
      below(*link)[side].store(links_[item].below[side].exchange(0, kRelaxed), kRelaxed);
  }

 private:
  // A link holds an item in its low bits. The rest are bits of the item's hash, which spare most
  // visits to a wrong one.
  using Link = std::atomic<uint32_t>;
  struct Links {
    Link root;
    std::array<Link, 2> below;
  };

  static constexpr uint32_t kItems = 1U << kNumberBits;
  static uint32_t tag_of(uint64_t hash) {
    return static_cast<uint32_t>(hash >> 32) & ~(kItems - 1);
  }
  std::array<Link, 2>& below(const Link& link) {
    return links_[link.load(kRelaxed) % kItems].below;
  }

  SparseArray<Links, kNumberBits, 12, 7, sys::allocate_dense> links_;
};

}  // namespace leakline
