// A huge zeroed array of which only the touched parts exist. Lock-free; may run in a signal
// handler.
#pragma once

#include <bit>

#include "interpose/sys/memory.h"

namespace leakline {

// Returns what `link` points to, after giving it `count` zeroed items if it had none.
// The loser of a race wastes its items, which is rare and bounded by the number of threads.
template <class T>
T* get_or_make(std::atomic<T*>& link, size_t count, void* (*allocate)(size_t) = sys::allocate) {
  T* items = link.load(kAcquire);  // pairs with the exchange below
  if (items != nullptr) [[likely]]
    return items;
  auto* fresh = static_cast<T*>(allocate(count * sizeof(T)));
  return fresh != nullptr && link.compare_exchange_strong(items, fresh) ? fresh : items;
}

template <class T, int kIndexBits, int kLeafBits, int kBranchBits,
          void* (*kAllocateLeaf)(size_t) = sys::allocate>
class SparseArray {
 public:
  // Null if nothing near `index` was ever made.
  [[nodiscard]] T* find(uint64_t index) const {
    if (index >> kIndexBits != 0) return nullptr;
    const Link* branch = root_[index >> (kLeafBits + kBranchBits)].load(kAcquire);
    if (branch == nullptr) return nullptr;
    T* leaf = branch[(index >> kLeafBits) % kBranchSize].load(kAcquire);
    return leaf == nullptr ? nullptr : leaf + index % kLeafSize;
  }

  // For an item that was made.
  T& operator[](uint64_t index) const {
    const Link* branch = root_[index >> (kLeafBits + kBranchBits)].load(kAcquire);
    return branch[(index >> kLeafBits) % kBranchSize].load(kAcquire)[index % kLeafSize];
  }

  // Null if there is no memory.
  T* make(uint64_t index) {
    if (index >> kIndexBits != 0) return nullptr;
    Link* branch = get_or_make(root_[index >> (kLeafBits + kBranchBits)], kBranchSize);
    if (branch == nullptr) return nullptr;
    T* leaf = get_or_make(branch[(index >> kLeafBits) % kBranchSize], kLeafSize, kAllocateLeaf);
    return leaf == nullptr ? nullptr : leaf + index % kLeafSize;
  }

  // Calls visit(index, item) in order of index.
  template <class Visit>
  void for_each(Visit visit) const {
    for (uint64_t top = 0; top < root_.size(); ++top) {
      const Link* branch = root_[top].load(kAcquire);
      for (uint64_t middle = 0; branch != nullptr && middle < kBranchSize; ++middle) {
        T* leaf = branch[middle].load(kAcquire);
        for (uint64_t low = 0; leaf != nullptr && low < kLeafSize; ++low) {
          visit((top * kBranchSize + middle) * kLeafSize + low, leaf[low]);
        }
      }
    }
  }

 private:
  using Link = std::atomic<T*>;
  static constexpr size_t kLeafSize = size_t{1} << kLeafBits;
  static constexpr size_t kBranchSize = size_t{1} << kBranchBits;

  std::array<std::atomic<Link*>, size_t{1} << (kIndexBits - kLeafBits - kBranchBits)> root_{};
};

}  // namespace leakline
