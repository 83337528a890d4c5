#include "interpose/kinds/heap/heap.h"

#include "interpose/kinds/heap/growth_watches.h"
#include "interpose/kinds/heap/large_blocks.h"
#include "interpose/kinds/heap/sampling.h"
#include "interpose/kinds/heap/zoom.h"
#include "interpose/loader/linking.h"
#include "interpose/record/budget_divisor.h"
#include "interpose/record/cycle_members.h"

namespace leakline::heap {
namespace {

using format::Mode;

LEAKLINE_PER_PROCESS std::atomic<int64_t> spent_ns = 0;

constinit std::atomic<Mode> mode = Mode::automatic;
constinit uint64_t longest_interval = 0;

// The interval that the countdown was drawn for, which sets the weight of the sample that ends it.
LEAKLINE_PER_THREAD uint64_t interval = 0;
LEAKLINE_PER_THREAD uint64_t random_state = 0;

// False if there was no memory.
bool insert(Event& event, const void* address, Block block) {
  const std::optional<Block> stale = blocks::insert(address, block);
  if (!stale) [[unlikely]] {
    ledger::note_trouble(format::kNoMemory, ENOMEM);
  } else if (stale->cell != 0) [[unlikely]] {
    event.add(stale->cell, -stale->amount());
  }
  if (stale && block.bytes >= large_blocks::kLeastBytes) [[unlikely]]
    large_blocks::add(address, block);
  return stale.has_value();
}

uint64_t spend(int64_t cost_ns, format::Tick now) {
  const int64_t earned =
      (int64_t{now} << format::kTickShift) / (sampling::kRunNsPerSpentNs * budget_divisor);
  // The balance stays between zero and one burst. If a racing thread overwrites this update, one
  // capture goes uncharged.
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

[[gnu::noinline]] Block sample(Event& event, size_t bytes, const CallSite& caller, uint16_t flags) {
  const uint64_t weight = sampling::weight(std::max<size_t>(bytes, 1), interval, random_state);
  if (bytes > 8 * interval) return {event.site(Kind::heap, caller, flags), bytes, weight};
  const Ref cell = event.site(Kind::heap, caller, flags | format::kWeighted);
  auto longest = atomically(ledger::at<ledger::Cell>(cell).interval_log2);
  longest.store(std::max<uint8_t>(longest.load(kRelaxed), std::bit_width(interval - 1)), kRelaxed);
  return {cell, bytes, weight};
}

// Keeps the cell's interval at the mean over the bytes that it holds, which gives their variance.
// It is rounded at random to a power of two, so that many fine samples can outweigh an early coarse
// one.
void blend_interval(ledger::Cell& cell, double sample_interval) {
  auto stored = atomically(cell.interval_log2);
  const auto held = static_cast<double>(ledger::amount_of(cell).bytes);
  const auto mean =
      static_cast<uint64_t>((static_cast<double>(uint64_t{1} << stored.load(kRelaxed)) * held +
                             sample_interval * sample_interval) /
                            (held + sample_interval));
  const auto part = static_cast<uint64_t>(sampling::uniform(random_state) *
                                          static_cast<double>(std::bit_floor(mean)));
  stored.store(static_cast<uint8_t>(std::bit_width((mean + part) | 1) - 1), kRelaxed);
}

// While zoom is on, the countdown runs out at many blocks, and only some of those are captured. A
// large block keeps the chance that it has at the longest interval, and its capture is not charged,
// which leaves the budget to the small blocks.
[[gnu::noinline]] void record_zoomed(const void* address, size_t bytes, const CallSite& caller,
                                     uint16_t flags) {
  constexpr int64_t kNsForStop = 40;
  const auto chance = [](uint64_t size, uint64_t gap) {
    return sampling::chance_within(static_cast<double>(std::max<uint64_t>(size, 1)) /
                                   static_cast<double>(gap));
  };
  const double by_bytes = chance(bytes, longest_interval);
  const double wanted =
      std::max(by_bytes, chance(std::min<uint64_t>(bytes, zoom::kSmallBlock), interval));
  int64_t cost_ns = kNsForStop;
  if (sampling::uniform(random_state) * chance(bytes, interval) <= wanted) {
    Event event;
    event.mark_in_malloc();
    const bool is_weighted = bytes <= 8 * longest_interval;
    const Block block = {
        event.site(Kind::heap, caller, flags | (is_weighted ? format::kWeighted : 0)), bytes,
        static_cast<uint64_t>(1 / wanted + sampling::uniform(random_state))};
    if (is_weighted)
      blend_interval(ledger::at<ledger::Cell>(block.cell),
                     std::max(static_cast<double>(bytes) * (1 / wanted - 1), 1.0));
    if (wanted > by_bytes)
      cost_ns += event.capture_cost_ns() + sampling::cold_cost_ns(block.weight);
    add(event, address, block);
  }
  // An interval of 0 would record every block, large or not.
  restart_countdown(std::max(spend(cost_ns / zoom::kBudgetFactor, ledger::now()),
                             std::min(zoom::kSmallBlock, longest_interval)));
}

// An allocator's own operator new or strdup may call malloc, and is recorded by its own hook.
bool is_nested(const CallSite& caller) {
  return loader::landmarks.allocator.contains(caller.pc) ||
         (loader::landmarks.allocator.end != 0 && loader::landmarks.self.contains(caller.pc));
}

}  // namespace

void configure(Mode chosen_mode, uint64_t chosen_interval) {
  // A worker gets no burst, since each new one would spend it on the same start-up.
  spent_ns.store(budget_divisor == 1 ? 0 : sampling::kBurstNs, kRelaxed);
  mode = chosen_mode;
  longest_interval = chosen_interval;
  countdown = interval = random_state = 0;
  blocks::configure(mode == Mode::exact);
  stack::spread_reader_counts(mode == Mode::exact);
}

void start_sampling() { mode = Mode::automatic; }

[[gnu::flatten]] void record(const void* address, size_t bytes, const CallSite& caller) {
  if (!is_recording() || address == nullptr || is_nested(caller)) [[unlikely]] {
    if (address == nullptr && bytes != 0 && !is_nested(caller))
      record_refusal(Kind::heap, Limit::memory, bytes, caller);
    const Tracing state = tracing.load(kRelaxed);
    if (state == Tracing::on) restart_countdown(interval);
    if (state == Tracing::off) countdown = UINT64_MAX;
    return;
  }
  blocks::prefetch(address);
  const uint16_t flags =
      this_thread.pool == Pool::none ? 0 : format::flags_of(this_thread.pool) | format::kUncounted;
  if (interval != 0 && zoom::is_on() && mode.load(kRelaxed) == Mode::automatic) [[unlikely]]
    return record_zoomed(address, bytes, caller, flags);
  Event event;
  event.mark_in_malloc();
  add(event, address, choose_site(event, bytes, caller, flags));
}

Block choose_site(Event& event, size_t bytes, const CallSite& caller, uint16_t flags) {
  const Block block = interval == 0 ? Block{event.site(Kind::heap, caller, flags), bytes}
                                    : sample(event, bytes, caller, flags);
  const Mode current = mode.load(kRelaxed);
  if (current == Mode::exact) return block;
  const int64_t cost_ns = event.capture_cost_ns() + sampling::cold_cost_ns(block.weight);
  restart_countdown(current == Mode::sampled ? longest_interval : spend(cost_ns, event.now()));
  return block;
}

void add(Event& event, const void* address, Block block) {
  if (insert(event, address, block)) event.add(block.cell, block.amount());
}

Block take(const void* address) {
  const Block taken = blocks::take(address);
  if (taken.bytes >= large_blocks::kLeastBytes) [[unlikely]] {
    large_blocks::remove(address);
    catch_peak();
  }
  return taken;
}

void drop(Block taken) {
  if (taken.cell != 0) Event().remove(taken.cell, taken.amount());
}

[[gnu::flatten]] void release(const void* address) {
  before_memory_release();
  if (growth_watches::has_any.load(kRelaxed)) [[unlikely]]
    growth_watches::before_release(address, false);
  const Block taken = take(address);
  // Not in realloc, during which a runtime's object may point to a block that has moved.
  if (taken.cell != 0 && Event().remove(taken.cell, taken.amount())) [[unlikely]]
    maybe_record_cycle_members(taken.cell,
                               {address_of(address), address_of(address) + taken.bytes});
}

void put_back(const void* address, Block taken) {
  if (taken.cell == 0) return;
  Event event;
  if (!insert(event, address, taken)) event.add(taken.cell, -taken.amount());
}

void correct_size(const void* address, size_t bytes) {
  const Block taken = blocks::may_be_recorded(address) ? take(address) : Block{};
  if (taken.cell == 0) return;
  const Block corrected = {taken.cell, bytes, taken.weight};
  Event().add(taken.cell, corrected.amount() - taken.amount());
  put_back(address, corrected);
}

}  // namespace leakline::heap
