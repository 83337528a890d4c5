// A map from a block's address to 54 bits. Lock-free; may run in a signal handler.
//
// It is a radix table on the page, and inside a page an array of cache lines that each cover a
// range of it. When a line is full, the page gets a finer array for its new entries. Each line of
// that leads on to the older line for its range until that has emptied, so an operation mostly
// reads one line. Entries never move and leave no tombstone: it neither rehashes nor decays.
//
// Each address has one owner at a time: insert after the real allocation, take before the real
// free. Addresses are multiples of 8.
//
// report/keepers/recorded_blocks.cpp reads this layout from outside the process.
#pragma once

#include <algorithm>

#include "interpose/sys/checks.h"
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
    if (page->lines.load(kRelaxed).count() == 0 && claim(page->first, entry)) return 0;
    for (;;) {
      const Lines lines = page->lines.load();
      Line* line = lines.line_for(key);
      if (Slot* stale = locate_and_prune(line, key)) [[unlikely]]
        return replace(*stale, entry);
      const unsigned empty = line == nullptr ? 0 : matches(*line, 0);
      if (empty == 0) [[unlikely]] {
        if (!refine(*page, lines, key)) return kNoMemory;
        continue;
      }
      Slot& slot = line->slots[std::countr_zero(empty)];
      if (!claim(slot, entry)) continue;
      // If the page was refined meanwhile, another thread may have found this line empty and
      // pruned it. Both this load and the claim are sequentially consistent for that reason.
      if (page->lines.load() == lines) [[likely]]
        return 0;
      slot.store(0, kRelaxed);
    }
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
      const auto visit_entry = [&](uint64_t entry) {
        visit(number * arch::kPage + entry % kPlaces * kGrain, entry >> kKeyBits);
      };
      if (const uint64_t entry = page.first.load(kRelaxed)) visit_entry(entry);
      const Lines lines = page.lines.load(kAcquire);
      for (const Line& newest : std::span(lines.first(), lines.count())) {
        for (const Line* line = &newest; line != nullptr; line = line->older.load(kRelaxed)) {
          for (const Slot& slot : line->slots) {
            const uint64_t entry = slot.load(kRelaxed);
            // Several new lines lead to the same older line, so each visits only its own range.
            if (entry != 0 && lines.line_for(entry) == &newest) visit_entry(entry);
          }
        }
      }
    });
  }

 private:
  // Relaxed order is enough: whatever hands a block to another thread also orders its entry.
  using Slot = std::atomic<uint64_t>;
  static constexpr uint64_t kGrain = 8;
  static constexpr int kKeyBits = 10;
  static constexpr uint64_t kPlaces = arch::kPage / kGrain;
  static constexpr size_t kSlots = 7;

  struct alignas(64) Line {
    std::array<Slot, kSlots> slots;
    std::atomic<Line*> older;
  };

  // An array of lines, and its length above the address.
  struct Lines {
    uint64_t word;

    [[nodiscard]] size_t count() const { return word >> arch::kAddressBits; }
    [[nodiscard]] Line* first() const {
      return pointer_to<Line>(word % (uint64_t{1} << arch::kAddressBits));
    }
    // Null if there are none.
    [[nodiscard]] Line* line_for(uint64_t key) const {
      return first() + key % kPlaces * count() / kPlaces;
    }
    bool operator==(const Lines&) const = default;
  };

  // One slot inline, so that large or sampled blocks need no line.
  struct Page {
    Slot first;
    std::atomic<Lines> lines;
  };

  // The kPlaces bit is always set, so that no key matches an empty slot.
  static uint64_t key_of(uintptr_t address) { return kPlaces | address % arch::kPage / kGrain; }
  static bool has_key(const Slot& slot, uint64_t key) {
    return slot.load(kRelaxed) % (2 * kPlaces) == key;
  }

  static uint64_t replace(Slot& slot, uint64_t entry) {
    return slot.exchange(entry, kRelaxed) >> kKeyBits;
  }

  static bool claim(Slot& slot, uint64_t entry) {
    uint64_t empty = 0;
    return slot.load(kRelaxed) == 0 && slot.compare_exchange_strong(empty, entry);
  }

  // A bit per slot. Without branches, since a block's place in its line is unpredictable.
  static unsigned matches(const Line& line, uint64_t key) {
    return arch::match_words(&line, 2 * kPlaces - 1, key) % (1U << kSlots);
  }

  static Slot* locate_in(Line& line, uint64_t key) {
    const unsigned found = matches(line, key);
    return found == 0 ? nullptr : &line.slots[std::countr_zero(found)];
  }

  [[nodiscard]] Slot* locate(uintptr_t address) const {
    Page* page = pages_.find(address / arch::kPage);
    if (page == nullptr) return nullptr;
    const uint64_t key = key_of(address);
    if (has_key(page->first, key)) return &page->first;
    Line* line = page->lines.load(kAcquire).line_for(key);  // pairs with refine()
    for (; line != nullptr; line = line->older.load(kRelaxed)) {
      if (Slot* slot = locate_in(*line, key)) return slot;
    }
    return nullptr;
  }

  // An older line takes no more entries, so once it is empty the chain can skip it for good.
  static Slot* locate_and_prune(Line* line, uint64_t key) {
    while (line != nullptr) {
      if (Slot* slot = locate_in(*line, key)) return slot;
      Line* older = line->older.load(kRelaxed);
      if (older != nullptr && matches(*older, 0) == (1U << kSlots) - 1) {
        older = older->older.load(kRelaxed);
        line->older.store(older, kRelaxed);
      }
      line = older;
    }
    return nullptr;
  }

  // By how much to multiply the lines for blocks as dense as those of a full one. The rest of the
  // page may be sparse, so it is never much. Lines of at most kSlots places never fill.
  static size_t refinement(const Line& full, size_t count, uint64_t key) {
    uint64_t low = key % kPlaces;
    uint64_t high = low;
    for (const Slot& slot : full.slots) {
      const uint64_t entry = slot.load(kRelaxed);
      if (entry == 0) continue;
      low = std::min(low, entry % kPlaces);
      high = std::max(high, entry % kPlaces);
    }
    return 2 * count * (high - low) >= kPlaces ? 2 : 3;
  }

  // False if there is no memory. The loser of a race wastes its lines, which is rare.
  [[gnu::noinline]] static bool refine(Page& page, Lines old, uint64_t key) {
    const size_t factor = old.count() == 0 ? 1 : refinement(*old.line_for(key), old.count(), key);
    const size_t count = std::max<size_t>(old.count(), 1) * factor;
    auto* fresh = static_cast<Line*>(sys::allocate_dense(count * sizeof(Line)));
    if (fresh == nullptr) return false;
    for (size_t index = 0; old.count() != 0 && index < count; ++index)
      fresh[index].older.store(old.first() + index / factor, kRelaxed);
    page.lines.compare_exchange_strong(old, {address_of(fresh) | count << arch::kAddressBits});
    return true;
  }

  SparseArray<Page, arch::kAddressBits - 12, 12, 12> pages_;
};

}  // namespace leakline
