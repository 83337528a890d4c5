#include "interpose/heaps/survivors.h"

#include "interpose/kinds/heap/sampling.h"
#include "interpose/stack/names.h"

namespace leakline::heaps {
namespace {

using State = ObjectSample::State;

struct Pace {
  uint64_t shortest_interval;
  int64_t ns_per_sample;
};

Pace pace() {
  return ledger::has_trait(format::kExactMode) ? Pace{16 << 10, 400'000}
                                               : Pace{128 << 10, 8'000'000};
}

// A cell whose objects survive has its new samples counted at once. Its curve then rises evenly,
// rather than in one stroke at each collection.
constexpr uint32_t kTrustedStreak = 8;
// A concurrent collector spares what is allocated while it runs, so two collections make a sample
// a survivor that says something of its cell.
constexpr uint8_t kYoungCollections = 2;

LEAKLINE_PER_THREAD uint64_t random_state = 0;

uint64_t& seeded_state() {
  if (random_state == 0) random_state = mix(arch::thread_pointer(), sys::now_ns());
  return random_state;
}

double chance_of_sample(uint64_t bytes, uint64_t interval) {
  return sampling::chance_within(static_cast<double>(bytes) / static_cast<double>(interval));
}

// Every sample is added to its cell's `acquired` as it is taken, which tells when the line ran. A
// later change to the sample must not add to that again.
void change_amount(Event& event, const ObjectSample& sample, Amount by) {
  auto& cell = ledger::at<ledger::Cell>(sample.cell);
  event.add(sample.cell, by);
  if (by.count <= 0) return;
  atomically(cell.acquired).fetch_sub(by.count, kRelaxed);
  auto longest = atomically(cell.interval_log2);
  longest.store(std::max(longest.load(kRelaxed), sample.interval_log2), kRelaxed);
}

}  // namespace

bool Survivors::start(Pool pool, int64_t capacity) {
  auto* samples = sys::allocate<format::ObjectSamples>();
  record_ = samples == nullptr ? 0 : ledger::claim(sizeof(format::RuntimeHeap));
  if (record_ == 0) return false;
  ledger::at<format::RuntimeHeap>(record_).capacity = capacity;
  ledger::commit(record_, format::Type::runtime_heap, static_cast<uint8_t>(pool));
  pool_ = pool;
  interval_ = shortest_interval_ = pace().shortest_interval;
  (pool == Pool::jvm ? ledger::guide().java_objects : ledger::guide().julia_objects) =
      address_of(samples);
  ledger::keep_sites_of(pool, ledger::now());
  samples_.store(samples, kRelease);  // pairs with has_started()
  return true;
}

Ref Survivors::cell_for(std::string_view type, const CallSite& caller) const {
  Ref frame = 0;
  stack::name_aside([&] {
    frame = stack::intern_function(pool_ == Pool::jvm ? Language::jvm : Language::julia,
                                   Path("new ", type), "");
  });
  return Event().site(Kind::heap, caller, format::flags_of(pool_) | format::kWeighted, frame);
}

// `debt` is how far the samples have run ahead of the pace. The interval doubles as the debt grows,
// and so settles where they come at that pace.
void Survivors::charge_for_sample() {
  constexpr int64_t kSamplesPerDoubling = 32;
  constexpr int64_t kDoublings = 14;
  const auto [shortest, ns_per_sample] = pace();
  const int64_t now = sys::now_ns();
  const int64_t ns_per_doubling = kSamplesPerDoubling * ns_per_sample;
  const int64_t debt = std::clamp(paid_until_ns_.load(kRelaxed) - now + ns_per_sample,
                                  ns_per_sample, kDoublings * ns_per_doubling);
  paid_until_ns_.store(now + debt, kRelaxed);
  interval_.store(std::max(shortest << debt / ns_per_doubling, shortest_interval_.load(kRelaxed)),
                  kRelaxed);
}

// Null if the table is full.
ObjectSample* Survivors::claim() {
  format::ObjectSamples& samples = *samples_.load(kRelaxed);
  for (size_t tries = 0; tries < samples.size(); ++tries) {
    ObjectSample& sample = samples[next_.fetch_add(1, kRelaxed) % samples.size()];
    State unused = State::unused;
    if (atomically(sample.state).compare_exchange_strong(unused, State::being_written)) {
      used_.fetch_add(1, kRelaxed);
      return &sample;
    }
  }
  return nullptr;
}

void Survivors::add(ObjectSample sample, uint64_t drawn_at, Release release) {
  Event event;
  if (used_.load(kRelaxed) > format::kMostObjectSamples * 7 / 8)
    exclusively([&] { thin(event, release); });
  ObjectSample* place = claim();
  if (place == nullptr) return release(sample.handle);
  sample.interval_log2 =
      std::bit_width(std::max(drawn_at * sample.weight, sample.bytes * (sample.weight - 1)) - 1);
  sample.weight = static_cast<uint32_t>(std::min<uint64_t>(
      sample.weight * sampling::weight(sample.bytes, drawn_at, seeded_state()), INT32_MAX));
  sample.born = event.now();
  sample.state = State::being_written;
  *place = sample;

  // Adding nothing brings the cell's interval up to date, which is how it counts as lately used.
  event.add(sample.cell, {});
  atomically(ledger::at<ledger::Cell>(sample.cell).acquired).fetch_add(sample.weight, kRelaxed);
  const Streak streak = streak_of(sample.cell);
  const bool is_trusted = streak.cell == sample.cell && streak.survivors >= kTrustedStreak;
  if (is_trusted) change_amount(event, sample, sample.amount());
  atomically(place->state).store(is_trusted ? State::counted : State::uncounted, kRelease);
}

void Survivors::discard(Event& event, ObjectSample& sample, Release release) {
  if (sample.state == State::counted) event.add(sample.cell, -sample.amount());
  release(sample.handle);
  atomically(sample.state).store(State::unused, kRelease);  // pairs with claim()
  used_.fetch_sub(1, kRelaxed);
}

// Doubles the shortest interval, and keeps each sample with the chance that it would have been
// taken at that interval too.
void Survivors::thin(Event& event, Release release) {
  const uint64_t interval = 2 * shortest_interval_.load(kRelaxed);
  shortest_interval_.store(interval, kRelaxed);
  for_each([&](ObjectSample& sample) {
    const uint64_t before = uint64_t{1} << sample.interval_log2;
    if (before >= interval) return;
    if (sampling::uniform(seeded_state()) * chance_of_sample(sample.bytes, before) >
        chance_of_sample(sample.bytes, interval))
      return discard(event, sample, release);
    const Amount old = sample.amount();
    sample.interval_log2 = std::countr_zero(interval);
    sample.weight = static_cast<uint32_t>(std::clamp<uint64_t>(
        sampling::weight(sample.bytes, interval, seeded_state()), sample.weight, INT32_MAX));
    if (sample.state == State::counted) change_amount(event, sample, sample.amount() - old);
  });
}

void Survivors::sweep(Callback<ObjectSample&, Fate&> judge, Release release) {
  Event event;
  format::Tick oldest_uncounted = event.now();
  for_each([&](ObjectSample& sample) {
    Fate fate = Fate::untested;
    judge(sample, fate);
    Streak& streak = streak_of(sample.cell);
    if (fate == Fate::died) {
      if (sample.collections < kYoungCollections && streak.cell == sample.cell) streak = {};
      return discard(event, sample, release);
    }
    if (fate == Fate::survived && sample.collections == 0)
      streak = {sample.cell, streak.cell == sample.cell ? streak.survivors + 1 : 1};
    if (fate == Fate::survived && sample.collections < kYoungCollections) ++sample.collections;
    if (sample.state == State::counted) return;
    if (fate == Fate::untested) {
      oldest_uncounted = std::min(oldest_uncounted, sample.born);
      return;
    }
    change_amount(event, sample, sample.amount());
    sample.state = State::counted;
  });
  ledger::keep_sites_of(pool_, oldest_uncounted);
  note_untested(0);
  if (used_.load(kRelaxed) < format::kMostObjectSamples / 4)
    shortest_interval_.store(
        std::max(shortest_interval_.load(kRelaxed) / 2, pace().shortest_interval), kRelaxed);
}

// A cell gets a streak if at least four in five of its samples were reached. It loses none, since a
// walk may not have had all the roots.
void Survivors::count_reached(format::Tick before,
                              Callback<const ObjectSample&, uint32_t&> reached) {
  const auto for_each_tested = [&](Callback<ObjectSample&, uint32_t> visit) {
    for_each([&](ObjectSample& sample) {
      if (sample.state == State::counted || sample.born >= before) return;
      uint32_t stands_for = 0;
      reached(sample, stands_for);
      visit(sample, stands_for);
    });
  };
  std::array<int64_t, std::tuple_size_v<decltype(streaks_)>> balances{};
  for_each_tested([&](ObjectSample& sample, uint32_t stands_for) {
    balances[sample.cell % balances.size()] += int64_t{5} * stands_for - 4;
  });
  Event event;
  for_each_tested([&](ObjectSample& sample, uint32_t stands_for) {
    if (stands_for == 0) return;
    Streak& streak = streak_of(sample.cell);
    if (balances[sample.cell % balances.size()] >= 0)
      streak = {sample.cell, streak.cell == sample.cell ? streak.survivors + 1 : 1};
    change_amount(event, sample, sample.amount());
    sample.state = State::counted;
  });
}

void Survivors::note_untested(int64_t bytes) const {
  ledger::at<format::RuntimeHeap>(record_).untested_bytes = bytes;
}

void Survivors::note_full_collection() const {
  ledger::at<format::RuntimeHeap>(record_).last_full_collection = ledger::now();
}

bool Survivors::exclusively(Callback<> task) {
  if (is_taken_.exchange(true, kAcquire)) return false;
  task();
  is_taken_.store(false, kRelease);
  return true;
}

void Survivors::for_each(Callback<ObjectSample&> visit) {
  for (ObjectSample& sample : *samples_.load(kRelaxed)) {
    if (atomically(sample.state).load(kAcquire) >= State::uncounted) visit(sample);
  }
}

}  // namespace leakline::heaps
