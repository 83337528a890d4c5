// A few addresses with the time at which each was added, to learn whether any of them lasts.
// Lock-free; may run in a signal handler. Valid when zeroed.
#pragma once

#include "interpose/format/hash.h"
#include "interpose/format/terms.h"
#include "interpose/sys/raw.h"

namespace leakline {

class ProbeTable {
 public:
  // It is left out if its place is taken. Otherwise `announce` runs, before any other thread can
  // find the address.
  template <class Announce>
  void add(uintptr_t address, format::Tick now, Announce announce) {
    Slot& slot = slot_for(address);
    uintptr_t empty = 0;
    if (!slot.address.compare_exchange_strong(empty, kFilling)) return;
    slot.added.store(now, kRelaxed);
    announce();
    slot.address.store(address, kRelease);  // pairs with take_older_than()
  }

  // Of this and take_older_than(), only one gets each address.
  bool take(uintptr_t address) {
    auto& held = slot_for(address).address;
    return address > kFilling && held.load(kRelaxed) == address &&
           held.compare_exchange_strong(address, 0);
  }

  // Calls taken(address) for each.
  template <class Taken>
  void take_older_than(format::Tick tick, Taken taken) {
    for (Slot& slot : slots_) {
      const uintptr_t address = slot.address.load(kAcquire);
      if (slot.added.load(kRelaxed) < tick && take(address)) taken(address);
    }
  }

 private:
  static constexpr uintptr_t kFilling = 1;

  struct Slot {
    std::atomic<uintptr_t> address;
    std::atomic<format::Tick> added;
  };

  Slot& slot_for(uintptr_t address) { return slots_[hash_of(address) % slots_.size()]; }

  std::array<Slot, 1024> slots_{};
};

}  // namespace leakline
