#include "interpose/kinds/heap/blocks.h"

#include "interpose/loader/linking.h"
#include "interpose/record/event.h"
#include "interpose/tables/shadow_table.h"

namespace leakline::blocks {

LEAKLINE_PER_PROCESS BlockFilter filter;

namespace {

LEAKLINE_PER_PROCESS ShadowTable shadow;
LEAKLINE_PER_PROCESS BlockMap table;

// Shadows get a fixed allowance, and more only while they hold many blocks.
constexpr int64_t kShadowAllowance = 16 << 20;
constexpr int64_t kShadowBytesPerBlock = 12;
constinit bool uses_shadows = false;
constinit size_t least_shadowed_bytes = 0;

[[gnu::noinline]] std::optional<Block> insert_in_table(uintptr_t address, Block block) {
  const std::optional<Block> replaced = table.insert(address, block);
  if (replaced && replaced->cell == 0) filter.add(address);
  return replaced;
}

[[gnu::noinline]] ShadowTable::Slot* decide_on_shadow(uintptr_t address) {
  const int64_t blocks = process_total(Kind::heap).count;
  shadow.decide(address,
                std::cmp_less(shadow.bytes(), kShadowAllowance + blocks * kShadowBytesPerBlock));
  return shadow.slot_for(address);
}

// A shadow is worth its memory only around small blocks.
ShadowTable::Slot* shadow_slot_for(uintptr_t address, size_t bytes) {
  constexpr size_t kSmallBlock = 1024;
  if (!uses_shadows || bytes < least_shadowed_bytes) return nullptr;
  if (ShadowTable::Slot* slot = shadow.slot_for(address)) [[likely]]
    return slot;
  return bytes > kSmallBlock || shadow.is_decided(address) ? nullptr : decide_on_shadow(address);
}

}  // namespace

void configure(bool records_every_block) {
  records_every_block ? filter.hold_everything() : filter.start_counting();
  uses_shadows = records_every_block && uses(Accelerator::shadows);
  ledger::guide().shadows = address_of(&shadow);
  ledger::guide().heap_blocks = address_of(&table);
  ledger::guide().has_glibc_heap = loader::landmarks.allocator.end == 0 ? 1 : 0;
  // glibc's chunks take at least 32 bytes, and other allocators' as few as 8.
  least_shadowed_bytes = loader::landmarks.allocator.end == 0 ? 0 : ShadowTable::kGrain / 2 + 1;
}

void prefetch(const void* block) { __builtin_prefetch(shadow.slot_for(address_of(block)), 1); }

std::optional<Block> insert(const void* pointer, Block block) {
  const uintptr_t address = address_of(pointer);
  ShadowTable::Slot* slot = shadow_slot_for(address, block.bytes);
  if (slot == nullptr || block.weight != 1 || !ShadowTable::fits(block.cell, block.bytes))
    return insert_in_table(address, block);
  const ShadowTable::Entry stale =
      ShadowTable::put(slot, address, {block.cell, static_cast<uint32_t>(block.bytes)});
  filter.add(address);  // even over a stale block, which may have had another address
  return Block{stale.cell, stale.bytes};
}

bool contains(uintptr_t address) {
  if (!filter.may_hold(address)) return false;
  const auto* slot = shadow.slot_for(address);
  return (slot != nullptr && ShadowTable::holds(slot, address)) || table.contains(address);
}

Block take(const void* block) {
  const uintptr_t address = address_of(block);
  if (auto* slot = shadow.slot_for(address)) {
    const ShadowTable::Entry entry = ShadowTable::take(slot, address);
    if (entry.cell != 0) [[likely]] {
      filter.remove(address);
      return {entry.cell, entry.bytes};
    }
  }
  const Block taken = table.take(address);
  if (taken.cell != 0) filter.remove(address);
  return taken;
}

void for_each(Callback<uintptr_t, Block> visit) {
  uintptr_t visited = 0;
  const auto visit_shadowed = [&](uintptr_t end) {
    shadow.for_each_in({std::exchange(visited, end), end},
                       [&](uintptr_t address, ShadowTable::Entry entry) {
                         visit(address, {entry.cell, entry.bytes});
                       });
  };
  table.for_each([&](uintptr_t address, Block block) {
    visit_shadowed(page_of(address));
    visit(address, block);
  });
  visit_shadowed(uintptr_t{1} << arch::kAddressBits);
}

}  // namespace leakline::blocks
