// A stack of nonzero indexes, linked through the items that they name. Lock-free; may run in a
// signal handler. Items must stay mapped for ever. `link_of(index)` returns an item's uint32_t
// link.
#pragma once

#include "interpose/sys/raw.h"

namespace leakline {

class FreeList {
 public:
  template <class LinkOf>
  void push(uint32_t index, LinkOf link_of) {
    uint64_t top = top_.load(kRelaxed);
    do {
      atomically(link_of(index)).store(static_cast<uint32_t>(top), kRelaxed);
    } while (!top_.compare_exchange_weak(top, retagged(top, index), kRelease, kRelaxed));
  }

  // 0 if the list is empty.
  template <class LinkOf>
  uint32_t pop(LinkOf link_of) {
    uint64_t top = top_.load(kAcquire);  // pairs with push()
    while (const auto index = static_cast<uint32_t>(top)) {
      const uint32_t next = atomically(link_of(index)).load(kRelaxed);
      if (top_.compare_exchange_weak(top, retagged(top, next), kAcquire)) return index;
    }
    return 0;
  }

 private:
  // The upper half counts changes, so that a pop cannot act on a stale link.
  static uint64_t retagged(uint64_t top, uint32_t index) { return ((top >> 32) + 1) << 32 | index; }

  std::atomic<uint64_t> top_ = 0;
};

}  // namespace leakline
