// A counting filter that quickly rules out most addresses that were not added. It has one byte for
// each 512 bytes of addresses. Lock-free; may run in a signal handler. An address is removed only
// after it was added.
#pragma once

#include "interpose/sys/raw.h"

namespace leakline {

// Holds nothing when zeroed. Call one of its first two functions before adding.
class BlockFilter {
 public:
  void start_counting() { mask_ = bytes_.size() - 1; }
  // The mask stays 0, so every address reads one byte and nothing needs counting.
  void hold_everything() { bytes_[0] = kSaturated; }

  // 0 if it holds neither the address nor any near it.
  [[nodiscard, gnu::always_inline]] uint8_t state_near(uintptr_t address) const {
    return atomically(bytes_[index_of(address)]).load(kRelaxed);
  }

  [[nodiscard, gnu::always_inline]] bool may_hold(uintptr_t address) const {
    const uint8_t state = state_near(address);
    if (state == 0) [[likely]]
      return false;
    return state > kPlaces || state == alone(address);
  }

  void add(uintptr_t address) {
    change(address, [&](uint8_t state) {
      return state == 0 ? alone(address) : state <= kPlaces ? kPlaces + 2 : state + 1;
    });
  }

  void remove(uintptr_t address) {
    change(address, [](uint8_t state) { return state <= kPlaces + 1 ? 0 : state - 1; });
  }

 private:
  // A byte is 0, or the place of its only address, or kPlaces plus a count. The place matters
  // because a small block has a dozen neighbours, whose frees would each search the table.
  static constexpr uint8_t kPlaces = 32;
  static constexpr uint8_t kSaturated = UINT8_MAX;  // and stays so
  static constexpr uintptr_t kGrain = 16;

  static uint8_t alone(uintptr_t address) { return 1 + address / kGrain % kPlaces; }
  [[nodiscard]] size_t index_of(uintptr_t address) const {
    return address / (kGrain * kPlaces) & mask_;
  }

  template <class Next>
  void change(uintptr_t address, Next next) {
    const auto byte = atomically(bytes_[index_of(address)]);
    for (uint8_t seen = byte.load(kRelaxed); seen != kSaturated;) {
      if (byte.compare_exchange_weak(seen, next(seen), kRelaxed)) return;
    }
  }

  uintptr_t mask_ = 0;
  // Plain bytes, since Clang will not construct this many atomics at compile time.
  mutable std::array<uint8_t, size_t{1} << 20> bytes_{};
};

}  // namespace leakline
