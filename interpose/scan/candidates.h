// The blocks that the search for lost ones may reach. Needs the other threads stopped.
#pragma once

#include <bitset>

#include "interpose/kinds/heap/blocks.h"
#include "interpose/scan/address_space.h"

namespace leakline {

struct Candidate {
  Span span;
  format::Ref cell;
  bool reached;
  uint16_t holders = 0;  // for a lost block, the set of cells whose lost blocks lead to it
};

// The recorded blocks in order of address.
class Candidates {
 public:
  explicit Candidates(size_t capacity)
      : blocks_(capacity), slot_count_(std::bit_ceil(capacity)), by_page_(slot_count_) {
    if (!ok()) return;
    blocks::for_each([&](uintptr_t address, Block block) {
      blocks_.push({{address, address + block.bytes}, block.cell, false});
    });
    sort_each_page();
    by_page_.fill_with_zeros();
    for (uint32_t index = 0; index < all().size(); ++index) index_pages_of(index);
  }

  [[nodiscard]] bool ok() const { return blocks_.ok() && by_page_.ok(); }
  [[nodiscard]] std::span<Candidate> all() const { return blocks_.items(); }

  // The block that starts at the address or holds it, or null.
  [[nodiscard]] Candidate* find(uintptr_t address) const {
    if (address >> arch::kAddressBits != 0 || !may_hold_blocks_[zone_of(address)]) return nullptr;
    const Range range = slot_of(address / arch::kPage);
    const auto near = all().subspan(range.begin, range.end - range.begin);
    const auto after = std::ranges::upper_bound(near, address, {}, start_of);
    if (after == near.begin()) return nullptr;
    Candidate& block = *(after - 1);
    return block.span.contains(address) || address == block.span.begin ? &block : nullptr;
  }

  [[nodiscard]] std::span<Candidate>::iterator first_after(uintptr_t address) const {
    return std::ranges::upper_bound(all(), address, {}, start_of);
  }

 private:
  // Covers the blocks that touch any of the pages that share a slot.
  struct Range {
    uint32_t begin;
    uint32_t end;
  };

  static constexpr int kZoneShift = 16;
  static constexpr size_t kZones = size_t{1} << 17;
  static size_t zone_of(uintptr_t address) {
    return (address >> kZoneShift) * 0x9E3779B97F4A7C15 >> (64 - std::countr_zero(kZones));
  }

  static uintptr_t start_of(const Candidate& block) { return block.span.begin; }
  [[nodiscard]] Range& slot_of(size_t page) const {
    return by_page_.items()[page & (slot_count_ - 1)];
  }

  void sort_each_page() {
    for (auto first = all().begin(); first != all().end();) {
      const auto end = std::find_if(first, all().end(), [&](const Candidate& block) {
        return page_of(block.span.begin) != page_of(first->span.begin);
      });
      std::ranges::sort(std::exchange(first, end), end, {}, start_of);
    }
  }

  void index_pages_of(uint32_t index) {
    const Span span = all()[index].span;
    for (uintptr_t zone = span.begin >> kZoneShift; zone <= span.end >> kZoneShift; ++zone)
      may_hold_blocks_[zone_of(zone << kZoneShift)] = true;
    const size_t first = span.begin / arch::kPage;
    const size_t last = std::min(span.end / arch::kPage, first + slot_count_);
    for (size_t page = first; page <= last; ++page) {
      Range& range = slot_of(page);
      range = {range.end == 0 ? index : range.begin, index + 1};
    }
  }

  Scratch<Candidate> blocks_;
  size_t slot_count_;
  Scratch<Range> by_page_;
  // Most words point at no block, and this is small enough to say so without a cache miss.
  std::bitset<kZones> may_hold_blocks_;
};

}  // namespace leakline
