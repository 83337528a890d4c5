#include "interpose/resources/heap.h"

#include "interpose/resources/sampling.h"
#include "interpose/sys/linking.h"
#include "interpose/tables/block_table.h"
#include "interpose/tables/free_list.h"

namespace leakline::heap {

LEAKLINE_PER_PROCESS std::array<uint8_t, size_t{1} << 20> filter{};
LEAKLINE_PER_PROCESS uintptr_t filter_mask = 0;

namespace {

using format::Mode;

// A table entry is a cell and either a size or, for a sample or a huge block, a Wide's index.
constexpr int kCellBits = 26;
constexpr uint64_t kIsWide = uint64_t{1} << (BlockTable::kValueBits - kCellBits - 1);

struct Wide {
  uint64_t bytes;
  uint32_t weight;
  uint32_t next_free;
};

LEAKLINE_PER_PROCESS BlockTable table;
LEAKLINE_PER_PROCESS SparseArray<Wide, 27, 10, 10> wides;
LEAKLINE_PER_PROCESS FreeList free_wides;
LEAKLINE_PER_PROCESS std::atomic<uint32_t> wide_count = 0;
LEAKLINE_PER_PROCESS std::atomic<int64_t> spent_ns = 0;

constinit Mode mode = Mode::automatic;
constinit uint64_t longest_interval = 0;

// The interval that the countdown was drawn for, which sets the weight of the sample that ends it.
LEAKLINE_PER_THREAD uint64_t interval = 0;
LEAKLINE_PER_THREAD uint64_t random_state = 0;

uint32_t& link_of(uint32_t index) { return wides.find(index)->next_free; }

// 0 if there is no memory.
uint64_t encode(Block block) {
  if (block.weight == 1 && block.bytes < kIsWide) [[likely]]
    return block.bytes << kCellBits | block.cell;
  uint32_t index = free_wides.pop(link_of);
  if (index == 0) index = wide_count.fetch_add(1, kRelaxed) + 1;
  Wide* wide = wides.make(index);
  if (wide == nullptr) return 0;
  wide->bytes = block.bytes;
  wide->weight = static_cast<uint32_t>(block.weight);
  return (kIsWide | index) << kCellBits | block.cell;
}

Block decode(uint64_t value) {
  const auto cell = static_cast<Ref>(value % (1U << kCellBits));
  const uint64_t rest = value >> kCellBits;
  if (rest < kIsWide) [[likely]]
    return {cell, rest};
  const Wide& wide = *wides.find(rest - kIsWide);
  return {cell, wide.bytes, wide.weight};
}

Block decode_and_free(uint64_t value) {
  const Block block = decode(value);
  if (value >> kCellBits >= kIsWide) [[unlikely]]
    free_wides.push((value >> kCellBits) - kIsWide, link_of);
  return block;
}

// A counter that has saturated stays so.
void count_in_filter(const void* block, int change) {
  if (filter_mask == 0) return;
  auto counter = atomically(filter[address_of(block) >> kFilterShift & filter_mask]);
  for (uint8_t seen = counter.load(kRelaxed); seen != UINT8_MAX;) {
    if (counter.compare_exchange_weak(seen, seen + change, kRelaxed)) return;
  }
}

Amount amount_of(Block block) {
  return {static_cast<int64_t>(block.weight), static_cast<int64_t>(block.weight * block.bytes)};
}

// False if there was no memory.
[[gnu::always_inline]] inline bool insert(Event& event, const void* address, Block block) {
  const uint64_t value = encode(block);
  const uint64_t replaced =
      value == 0 ? BlockTable::kNoMemory : table.insert(address_of(address), value);
  if (replaced == 0) [[likely]] {
    count_in_filter(address, 1);
  } else if (replaced == BlockTable::kNoMemory) {
    ledger::note_trouble(format::kNoMemory, ENOMEM);
    return false;
  } else {
    const Block stale = decode_and_free(replaced);
    event.add(stale.cell, -amount_of(stale));
  }
  return true;
}

uint64_t spend(int64_t cost_ns, format::Tick now) {
  const int64_t earned = (int64_t{now} << format::kTickShift) / sampling::kRunNsPerSpentNs;
  // Neither savings nor debts build up beyond the burst. A lost update costs one capture's worth.
  const int64_t spent =
      std::clamp(spent_ns.load(kRelaxed) + cost_ns, earned, earned + sampling::kBurstNs);
  spent_ns.store(spent, kRelaxed);
  return sampling::interval_for_balance(earned + sampling::kBurstNs - spent, longest_interval);
}

void restart_countdown(uint64_t next_interval) {
  interval = next_interval;
  if (interval == 0) {
    countdown = 0;
    return;
  }
  ledger::add_trait(format::kSampled);
  if (random_state == 0)
    random_state = mix(ledger::header().identity.id, sys::thread_id(), sys::now_ns());
  countdown = sampling::next_gap(interval, random_state);
}

[[gnu::noinline]] Block sample(Event& event, size_t bytes, CallSite caller) {
  const uint64_t weight = sampling::weight(std::max<size_t>(bytes, 1), interval, random_state);
  if (bytes > 8 * interval) return {event.site(Kind::heap, caller), bytes, weight};
  const Ref cell = event.site(Kind::heap, caller, format::kWeighted);
  auto longest = atomically(ledger::at<ledger::Cell>(cell).interval_log2);
  longest.store(std::max<uint8_t>(longest.load(kRelaxed), std::bit_width(interval - 1)), kRelaxed);
  return {cell, bytes, weight};
}

// An allocator's own operator new or strdup may call malloc, and is recorded by its own hook.
bool is_nested(CallSite caller) {
  return sys::landmarks.allocator.contains(caller.pc) ||
         (sys::landmarks.allocator.end != 0 && sys::landmarks.self.contains(caller.pc));
}

}  // namespace

void configure(Mode chosen_mode, uint64_t chosen_interval) {
  mode = chosen_mode;
  longest_interval = chosen_interval;
  countdown = interval = random_state = 0;
  if (mode == Mode::exact) {
    filter[0] = 1;
  } else {
    filter_mask = filter.size() - 1;
  }
}

[[gnu::flatten]] void record(const void* address, size_t bytes, CallSite caller) {
  if (!is_recording() || address == nullptr || is_nested(caller)) [[unlikely]] {
    const Tracing state = tracing.load(kRelaxed);
    if (state == Tracing::on) restart_countdown(interval);
    if (state == Tracing::off) countdown = UINT64_MAX;
    return;
  }
  table.prefetch(address_of(address));
  Event event;
  event.mark_in_malloc();
  const Block block =
      interval == 0 ? Block{event.site(Kind::heap, caller), bytes} : sample(event, bytes, caller);
  if (insert(event, address, block)) event.add(block.cell, amount_of(block));
  if (mode == Mode::exact) return;
  restart_countdown(mode == Mode::sampled ? longest_interval
                                          : spend(event.capture_cost_ns(), event.now()));
}

Block take(const void* address) {
  const uint64_t value = table.take(address_of(address));
  if (value == 0) return {};
  count_in_filter(address, -1);
  return decode_and_free(value);
}

void drop(Block taken) {
  if (taken.cell != 0) Event().remove(taken.cell, amount_of(taken));
}

[[gnu::flatten]] void release(const void* address) {
  before_memory_release();
  drop(take(address));
}

void put_back(const void* address, Block taken) {
  if (taken.cell == 0) return;
  Event event;
  if (!insert(event, address, taken)) event.add(taken.cell, -amount_of(taken));
}

void correct_size(const void* address, size_t bytes) {
  const Block taken = may_be_recorded(address) ? take(address) : Block{};
  if (taken.cell == 0) return;
  const Block corrected = {taken.cell, bytes, taken.weight};
  Event().add(taken.cell, amount_of(corrected) - amount_of(taken));
  put_back(address, corrected);
}

void for_each_block(Callback<uintptr_t, Block> visit) {
  table.for_each([&](uintptr_t address, uint64_t value) { visit(address, decode(value)); });
}

}  // namespace leakline::heap
