#include "interpose/pools/pool_blocks.h"

#include "interpose/kinds/heap/heap.h"
#include "interpose/kinds/heap/large_blocks.h"

namespace leakline::pools {
namespace {

LEAKLINE_PER_PROCESS BlockMap table;

bool insert(Event& event, const void* address, Block block) {
  if (ledger::guide().pool_blocks == 0) ledger::guide().pool_blocks = address_of(&table);
  const std::optional<Block> stale = table.insert(address_of(address), block);
  if (!stale) ledger::note_trouble(format::kNoMemory, ENOMEM);
  if (stale && stale->cell != 0) event.add(stale->cell, -stale->amount());
  return stale.has_value();
}

}  // namespace

void record(Pool pool, const void* block, size_t bytes, const CallSite& caller) {
  // To fill a block of this size takes longer than to record it.
  constexpr size_t kAlwaysRecorded = 64 << 10;
  if (block == nullptr || bytes == 0 || !is_recording() ||
      (bytes < kAlwaysRecorded && heap::skips(bytes)))
    return;
  Event event;
  const uint16_t flags = format::flags_of(pool);
  add(event, block,
      bytes < kAlwaysRecorded ? heap::choose_site(event, bytes, caller, flags)
                              : Block{event.site(Kind::heap, caller, flags), bytes});
}

void add(Event& event, const void* address, Block block) {
  if (insert(event, address, block)) event.add(block.cell, block.amount());
}

Block take(const void* block) {
  const Block taken = table.take(address_of(block));
  if (taken.bytes >= large_blocks::kLeastBytes) catch_peak();
  return taken;
}

void put_back(const void* block, Block taken) {
  if (taken.cell == 0) return;
  Event event;
  if (!insert(event, block, taken)) event.add(taken.cell, -taken.amount());
}

}  // namespace leakline::pools
