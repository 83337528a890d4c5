#include "interpose/kinds/gpu/cards.h"

#include "interpose/ledger/peaks.h"

namespace leakline::gpu::cards {
namespace {

constexpr auto kSecond = static_cast<format::Tick>(1 / format::kTickSeconds);

struct State {
  std::atomic<Ref> record;
  std::atomic<Ref> reserved_cell;
  std::atomic<int64_t> from_driver;
  std::atomic<int64_t> in_segments;
  std::atomic<int64_t> in_tensors;
  std::atomic<int64_t> unbacked;
  std::atomic<bool> uses_own_pool;
};
LEAKLINE_PER_PROCESS std::array<State, format::kMostDevices> states{};

// Null for a device that has no number, or if there is no room.
format::Card* card_of(Device device) {
  if (!format::is_device(device)) return nullptr;
  std::atomic<Ref>& record = states[device].record;
  if (Ref none = 0; record.load(kAcquire) == 0) {
    const Ref made = ledger::claim(sizeof(format::Card));
    if (made == 0) return nullptr;
    if (record.compare_exchange_strong(none, made))
      ledger::commit(made, format::Type::card, device);
  }
  return &ledger::at<format::Card>(record.load(kAcquire));
}

// Tracks the most that was held in each window, since a GPU runs out when the peak of one step no
// longer fits. An update that is lost to a race only makes the forecast inexact.
void raise_most_held(format::Card& card, const State& state, format::Tick now) {
  if (now >= card.window_end) {
    card.most_held = {0, card.most_held[0]};
    card.window_end = now + std::max(now / 4, kSecond);
  }
  const int64_t held = state.from_driver.load(kRelaxed) - state.in_segments.load(kRelaxed) +
                       state.in_tensors.load(kRelaxed) - state.unbacked.load(kRelaxed);
  card.most_held[0] = std::max(card.most_held[0], held);
}

// PyTorch holds the device's lock meanwhile.
void set_reserved(Event& event, Device device, format::Card& card, int64_t bytes) {
  if (bytes == card.reserved) return;
  std::atomic<Ref>& cell = states[device].reserved_cell;
  const bool is_first = cell.load(kRelaxed) == 0;
  if (is_first) {
    const uint16_t flags = format::flags_of(Pool::torch) | format::flags_of_device(device) |
                           format::kReserved | format::kUncounted;
    cell.store(ledger::make_cell({Kind::gpu, flags}, ledger::kNoSlot, event.now()), kRelaxed);
  }
  if (const Ref ref = cell.load(kRelaxed))
    event.add(ref, {is_first ? 1 : 0, bytes - std::exchange(card.reserved, bytes)});
}

}  // namespace

void change(Device device, int64_t from_driver, int64_t in_segments) {
  format::Card* card = card_of(device);
  if (card == nullptr) return;
  State& state = states[device];
  state.from_driver.fetch_add(from_driver, kRelaxed);
  state.in_segments.fetch_add(in_segments, kRelaxed);
  raise_most_held(*card, state, ledger::now());
}

void set_tensors(Event& event, Device device, int64_t allocated, int64_t reserved) {
  format::Card* card = card_of(device);
  if (card == nullptr) return;
  states[device].in_tensors.store(allocated, kRelaxed);
  raise_most_held(*card, states[device], event.now());
  set_reserved(event, device, *card, reserved);
}

void change_unbacked(Device device, int64_t bytes) {
  if (format::is_device(device)) states[device].unbacked.fetch_add(bytes, kRelaxed);
}

void note_reserve_used_up(Device device) {
  if (format::Card* card = card_of(device))
    card->most_held[0] = std::max(card->most_held[0], states[device].from_driver.load(kRelaxed));
}

void lower_reserved(Event& event, Device device, int64_t bytes) {
  if (format::Card* card = card_of(device))
    set_reserved(event, device, *card, std::max<int64_t>(card->reserved - bytes, 0));
}

void measure(const Driver& driver, Device device, std::optional<Handle> pool) {
  format::Card* card = card_of(device);
  const format::Tick now = ledger::now();
  if (card == nullptr) return;
  State& state = states[device];
  if (pool && *pool == nullptr) state.uses_own_pool.store(true, kRelaxed);
  if (now < card->next_measure || driver.device() != device) return;
  card->next_measure = now + kSecond;
  const std::optional<Driver::Memory> memory = driver.memory();
  if (!memory) return;
  card->capacity = static_cast<int64_t>(memory->total);
  // A pool keeps what is freed, up to its release threshold, and the driver does not call that
  // free.
  Handle own_pool = state.uses_own_pool.load(kRelaxed) ? driver.pool_of(device) : nullptr;
  const size_t in_pools =
      driver.unused_in(own_pool) + (pool && *pool != own_pool ? driver.unused_in(*pool) : 0);
  card->available =
      static_cast<int64_t>(memory->free + in_pools) + state.from_driver.load(kRelaxed);
}

void refuse(Device device, size_t bytes, const CallSite& caller) {
  Event event;
  const Ref cell = event.site(Kind::gpu, caller, format::flags_of_device(device));
  ledger::save_state_at_refusal(Kind::gpu);
  ledger::note_refusal(Limit::gpu_memory, cell, bytes, event.now());
}

}  // namespace leakline::gpu::cards
