// A map from a block's address to its cell and size, for the regions that were given a shadow: an
// array with a slot for every 32 bytes. It takes an eighth of the region, and in return a block's
// slot needs neither a search nor an atomic exchange. Wait-free; may run in a signal handler.
//
// Each address has one owner at a time: put after the real allocation, take before the real free.
// No two blocks that are put may start less than 32 bytes apart.
//
// report/keepers/recorded_blocks.cpp reads this layout from outside the process.
#pragma once

#include <algorithm>

#include "interpose/sys/memory.h"

namespace leakline {

class ShadowTable {
 public:
  // Relaxed order is enough: whatever hands a block to another thread also orders its slots.
  using Slot = std::atomic<uint32_t>;

  struct Entry {
    uint32_t cell = 0;  // 0 for none
    uint32_t bytes = 0;
    bool operator==(const Entry&) const = default;
  };

  static constexpr size_t kGrain = 32;
  static constexpr size_t kRegion = size_t{1} << 20;
  static constexpr size_t kShadowBytes = kRegion / kGrain * sizeof(Slot);

  static bool fits(uint32_t cell, uint64_t bytes) { return (cell >> kCellBits | bytes >> 31) == 0; }

  // Null if the region has no shadow, or the address is not a multiple of 16.
  [[nodiscard]] Slot* slot_for(uintptr_t address) const {
    const uintptr_t shadow = regions_[index_of(address)].load(kAcquire) ^ tag_of(address);
    if (shadow - kFirstShadow >= kAddressEnd - kFirstShadow || (address & ~(kAddressEnd - 16)) != 0)
      return nullptr;
    return pointer_to<Slot>(shadow) + address % kRegion / kGrain;
  }

  // Whether a region gets a shadow is decided only once. Other regions with the same index then
  // never get one.
  [[nodiscard]] bool is_decided(uintptr_t address) const {
    return regions_[index_of(address)].load(kRelaxed) != 0;
  }

  // The loser of a race wastes its shadow, which is rare.
  void decide(uintptr_t address, bool with_shadow) {
    // The last block's size may take one slot more.
    const void* shadow = with_shadow ? sys::allocate_dense(kShadowBytes + sizeof(Slot)) : nullptr;
    if (shadow != nullptr) bytes_.fetch_add(kShadowBytes, kRelaxed);
    uint64_t undecided = 0;
    // Pairs with slot_for().
    regions_[index_of(address)].compare_exchange_strong(
        undecided, shadow == nullptr ? kNoShadow : tag_of(address) | address_of(shadow));
  }

  [[nodiscard]] size_t bytes() const { return bytes_.load(kRelaxed); }

  // Returns the entry that it replaced, which happens when a free escaped the hooks.
  static Entry put(Slot* slot, uintptr_t address, Entry entry) {
    const Entry stale = entry_at(slot);
    // Without a branch, since sizes are unpredictable: a short block's first store is overwritten.
    const bool is_long = entry.bytes >= kLong;
    slot[is_long ? 1 : 0].store(entry.bytes << kLongBytesShift, kRelaxed);
    slot->store(
        entry.cell << kCellShift | std::min(entry.bytes, kLong) << kBytesShift | start_of(address),
        kRelaxed);
    return stale;
  }

  static bool holds(const Slot* slot, uintptr_t address) {
    return (slot->load(kRelaxed) & kStartMask) == start_of(address);
  }

  static Entry take(Slot* slot, uintptr_t address) {
    if (!holds(slot, address)) return {};
    const Entry entry = entry_at(slot);
    slot->store(0, kRelaxed);
    return entry;
  }

  // Calls visit(address, entry) for the blocks that start in `span`, in order of address.
  template <class Visit>
  void for_each_in(Span span, Visit visit) const {
    for (uintptr_t address = round_up(span.begin, 16); address < span.end;) {
      const Slot* slot = slot_for(address);
      if (slot == nullptr) {
        address = skip_region(address, span.end);
        continue;
      }
      const uintptr_t end = std::min(round_up(address + 1, kRegion), span.end);
      for (address -= address % kGrain; address < end; address += kGrain, ++slot) {
        const Entry entry = entry_at(slot);
        const uintptr_t start = address + (slot->load(kRelaxed) & kSecondHalf) * 8;
        if (entry.cell != 0 && span.contains(start)) visit(start, entry);
      }
    }
  }

 private:
  // A block of kLong bytes or more also owns the next grain, and keeps its size in that one's slot.
  // From their highest bits, the two are:
  //
  //     | cell: 24 | bytes, up to kLong: 6 | kSecondHalf | kStarts = 1 |
  //     | bytes: 31                                      | kStarts = 0 |
  //
  // kSecondHalf says that the block starts 16 bytes into its grain.
  static constexpr uint32_t kStarts = 1;
  static constexpr uint32_t kSecondHalf = 2;
  static constexpr uint32_t kLong = 63;
  static constexpr uint32_t kStartMask = kStarts | kSecondHalf;
  static constexpr int kLongBytesShift = 1;
  static constexpr int kBytesShift = 2;
  static constexpr int kCellShift = 8;
  static constexpr int kCellBits = 32 - kCellShift;

  // A region's word is 0 until it is decided, and then kNoShadow or, from its highest bit:
  //
  //     | the region's address, above the bits that give its index: 16 | its shadow's address: 48 |
  static constexpr size_t kRegions = 4096;
  static constexpr uintptr_t kAddressEnd = uintptr_t{1} << arch::kAddressBits;
  static constexpr uint64_t kNoShadow = 1;
  static constexpr uint64_t kFirstShadow = 2;

  static size_t index_of(uintptr_t address) { return address / kRegion % kRegions; }
  static uint64_t tag_of(uintptr_t address) { return address / (kRegion * kRegions) * kAddressEnd; }
  static uint32_t start_of(uintptr_t address) { return (address / 8 & kSecondHalf) | kStarts; }

  // If a block's free escaped the hooks, a later block may have overwritten the slot with its size.
  // The stale entry then reads as empty.
  static Entry entry_at(const Slot* slot) {
    const uint32_t word = slot->load(kRelaxed);
    if ((word & kStarts) == 0) return {};
    const uint32_t length = word >> kBytesShift & kLong;
    const uint32_t next = slot[1].load(kRelaxed);
    const uint32_t long_mask = length == kLong ? ~0U : 0;
    const uint32_t bytes = (next >> kLongBytesShift & long_mask) | (length & ~long_mask);
    if (((next & long_mask & kStarts) != 0) | (bytes < length)) [[unlikely]]
      return {};
    return {word >> kCellShift, bytes};
  }

  // The start of the next region, or across a wide gap of the next one that has a shadow.
  [[nodiscard]] uintptr_t skip_region(uintptr_t address, uintptr_t end) const {
    if (end - address <= kRegion * kRegions) return round_up(address + 1, kRegion);
    for (size_t index = 0; index < kRegions; ++index) {
      const uint64_t word = regions_[index].load(kRelaxed);
      const uintptr_t begin = (word / kAddressEnd * kRegions + index) * kRegion;
      if (word >= kFirstShadow && begin > address) end = std::min(end, begin);
    }
    return end;
  }

  std::array<std::atomic<uint64_t>, kRegions> regions_{};
  std::atomic<size_t> bytes_ = 0;
};

}  // namespace leakline
