// The blocks of one kind or pool, by address. Lock-free; may run in a signal handler.
//
// Each address has one owner at a time: insert after the real acquisition, take before the real
// release. Addresses are multiples of 8.
#pragma once

#include "interpose/format/terms.h"
#include "interpose/tables/block_table.h"
#include "interpose/tables/free_list.h"

namespace leakline {

struct Block {
  format::Ref cell = 0;  // 0 if there is no such block
  uint64_t bytes = 0;
  uint64_t weight = 1;  // how many blocks a sample stands for

  [[nodiscard]] Amount amount() const {
    return {static_cast<int64_t>(weight), static_cast<int64_t>(weight * bytes)};
  }
};

// Valid when zeroed.
class BlockMap {
 public:
  // Returns the block that it replaced, which happens when a release escaped the hooks. Nothing if
  // there is no memory.
  std::optional<Block> insert(uintptr_t address, Block block) {
    const uint64_t value = encode(block);
    const uint64_t replaced = value == 0 ? BlockTable::kNoMemory : table_.insert(address, value);
    if (replaced == BlockTable::kNoMemory) return std::nullopt;
    return decode_and_free(replaced);
  }

  [[nodiscard]] bool contains(uintptr_t address) const { return table_.find(address) != 0; }

  Block take(uintptr_t address) { return decode_and_free(table_.take(address)); }

  // Calls visit(address, block), in order of page.
  template <class Visit>
  void for_each(Visit visit) const {
    table_.for_each([&](uintptr_t address, uint64_t value) { visit(address, decode(value)); });
  }

 private:
  // A value in the table is, from its highest bit:  | is large: 1 | bytes or index: 27 | cell: 26 |
  // A sample or a huge block does not fit, and has the index of a LargeEntry instead.
  static constexpr int kCellBits = 26;
  static constexpr uint64_t kIsLarge = uint64_t{1} << (BlockTable::kValueBits - kCellBits - 1);

  struct LargeEntry {
    uint64_t bytes;
    uint32_t weight;
    uint32_t next_free;
  };

  [[nodiscard]] auto links() const {
    return [this](uint32_t index) -> uint32_t& { return large_[index].next_free; };
  }

  // 0 if there is no memory.
  uint64_t encode(Block block) {
    if (block.weight == 1 && block.bytes < kIsLarge) [[likely]]
      return block.bytes << kCellBits | block.cell;
    uint32_t index = free_large_.pop(links());
    if (index == 0) index = large_count_.fetch_add(1, kRelaxed) + 1;
    LargeEntry* entry = large_.make(index);
    if (entry == nullptr) return 0;
    entry->bytes = block.bytes;
    entry->weight = static_cast<uint32_t>(block.weight);
    return (kIsLarge | index) << kCellBits | block.cell;
  }

  [[nodiscard]] Block decode(uint64_t value) const {
    const auto cell = static_cast<format::Ref>(value % (1U << kCellBits));
    const uint64_t rest = value >> kCellBits;
    if (rest < kIsLarge) [[likely]]
      return {cell, rest};
    const LargeEntry& entry = large_[rest - kIsLarge];
    return {cell, entry.bytes, entry.weight};
  }

  Block decode_and_free(uint64_t value) {
    const Block block = decode(value);
    if (value >> kCellBits >= kIsLarge) [[unlikely]]
      free_large_.push((value >> kCellBits) - kIsLarge, links());
    return block;
  }

  BlockTable table_;
  SparseArray<LargeEntry, 27, 10, 10> large_;
  FreeList free_large_;
  std::atomic<uint32_t> large_count_ = 0;
};

}  // namespace leakline
