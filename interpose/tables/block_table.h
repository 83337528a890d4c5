// A map from a block's address to 54 bits. Lock-free; may run in a signal handler.
//
// It is a radix table on the page, and inside a page a tree of cache lines that splits four ways
// where blocks are dense. Entries never move and leave no tombstone, so it neither rehashes nor
// decays, and an operation reads at most five lines below the page's entry.
//
// Each address has one owner at a time: insert after the real allocation, take before the real
// free. Addresses are multiples of 8.
#pragma once

#include "interpose/tables/sparse_array.h"

namespace leakline {

class BlockTable {
 public:
  static constexpr int kValueBits = 54;
  static constexpr uint64_t kNoMemory = ~uint64_t{0};

  // `value` is not 0. Returns the value that it replaced, 0 if there was none, or kNoMemory.
  // A value is replaced when a free escaped the hooks.
  uint64_t insert(uintptr_t address, uint64_t value) {
    Page* page = pages_.make(address / arch::kPage);
    if (page == nullptr) [[unlikely]]
      return kNoMemory;
    const uint64_t key = key_of(address);
    const uint64_t entry = value << kKeyBits | key;
    if (has_key(page->first, key)) [[unlikely]]
      return replace(page->first, entry);
    // A dense page leaves its inline slot alone, which keeps the branches predictable.
    if (page->line.load(kRelaxed) == nullptr && claim(page->first, entry)) return 0;
    for (;;) {
      Slot* vacant = nullptr;
      std::atomic<Line*>* link = &page->line;
      size_t siblings = 1;
      for (int depth = 0; Line* line = link->load(kAcquire); ++depth) {
        if (depth > 0) line += branch(key, depth - 1);
        if (const unsigned found = matches(*line, key)) [[unlikely]]
          return replace(line->slots[std::countr_zero(found)], entry);
        // The deepest line has the most room, so this rarely depends on the ones above.
        const unsigned empty = matches(*line, 0);
        vacant = empty != 0 ? &line->slots[std::countr_zero(empty)] : vacant;
        link = &line->children;
        siblings = kFanOut;
      }
      if (vacant != nullptr && claim(*vacant, entry)) [[likely]]
        return 0;
      if (vacant == nullptr && get_or_make(*link, siblings) == nullptr) return kNoMemory;
    }
  }

  // Lets the misses of an insert overlap with other work.
  void prefetch(uintptr_t address) const {
    const Page* page = pages_.find(address / arch::kPage);
    if (page != nullptr) __builtin_prefetch(page->line.load(kRelaxed));
  }

  // Removes the entry and returns its value, or 0.
  uint64_t take(uintptr_t address) {
    Slot* slot = locate(address);
    if (slot == nullptr) return 0;
    const uint64_t value = slot->load(kRelaxed) >> kKeyBits;
    slot->store(0, kRelaxed);
    return value;
  }

  [[nodiscard]] uint64_t find(uintptr_t address) const {
    const Slot* slot = locate(address);
    return slot == nullptr ? 0 : slot->load(kRelaxed) >> kKeyBits;
  }

  // Calls visit(address, value), in order of page.
  template <class Visit>
  void for_each(Visit visit) const {
    pages_.for_each([&](uint64_t number, const Page& page) {
      const auto visit_slot = [&](const Slot& slot) {
        const uint64_t entry = slot.load(kRelaxed);
        if (entry != 0) visit(number * arch::kPage + entry % kOccupied * kGrain, entry >> kKeyBits);
      };
      visit_slot(page.first);
      if (const Line* line = page.line.load(kAcquire)) visit_tree(*line, visit_slot);
    });
  }

 private:
  // Relaxed order is enough: whatever hands a block to another thread also orders its entry.
  using Slot = std::atomic<uint64_t>;
  static constexpr uint64_t kGrain = 8;
  static constexpr int kKeyBits = 10;
  static constexpr uint64_t kOccupied = arch::kPage / kGrain;
  static constexpr size_t kFanOut = 4;

  struct alignas(64) Line {
    std::array<Slot, 7> slots;
    std::atomic<Line*> children;
  };
  // One slot inline, so that large or sampled blocks need no line.
  struct Page {
    Slot first;
    std::atomic<Line*> line;
  };

  static uint64_t key_of(uintptr_t address) { return kOccupied | address % arch::kPage / kGrain; }
  // A line at depth 4 covers two addresses and so never fills.
  static size_t branch(uint64_t key, int depth) { return (key << 1 >> (8 - 2 * depth)) % kFanOut; }
  static bool has_key(const Slot& slot, uint64_t key) {
    return slot.load(kRelaxed) % (2 * kOccupied) == key;
  }

  static uint64_t replace(Slot& slot, uint64_t entry) {
    return slot.exchange(entry, kRelaxed) >> kKeyBits;
  }

  static bool claim(Slot& slot, uint64_t entry) {
    uint64_t empty = 0;
    return slot.load(kRelaxed) == 0 && slot.compare_exchange_strong(empty, entry, kRelaxed);
  }

  // A bit per slot. Without branches, since a block's place in its line is unpredictable.
  static unsigned matches(const Line& line, uint64_t key) {
    return arch::match_words(&line, 2 * kOccupied - 1, key) % (1U << line.slots.size());
  }

  static Slot* locate(Page& page, uint64_t key) {
    if (has_key(page.first, key)) return &page.first;
    Line* line = page.line.load(kAcquire);  // pairs with get_or_make(), as does the load below
    for (int depth = 0; line != nullptr; ++depth) {
      if (const unsigned found = matches(*line, key)) return &line->slots[std::countr_zero(found)];
      Line* children = line->children.load(kAcquire);
      line = children == nullptr ? nullptr : children + branch(key, depth);
    }
    return nullptr;
  }

  [[nodiscard]] Slot* locate(uintptr_t address) const {
    Page* page = pages_.find(address / arch::kPage);
    return page == nullptr ? nullptr : locate(*page, key_of(address));
  }

  template <class Visit>
  static void visit_tree(const Line& line, const Visit& visit) {
    for (const Slot& slot : line.slots) visit(slot);
    const Line* children = line.children.load(kAcquire);
    for (size_t i = 0; children != nullptr && i < kFanOut; ++i) visit_tree(children[i], visit);
  }

  SparseArray<Page, arch::kAddressBits - 12, 12, 12> pages_;
};

}  // namespace leakline
