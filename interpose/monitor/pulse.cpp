#include "interpose/monitor/pulse.h"

#include <malloc.h>
#include <sys/resource.h>

#include <cmath>

#include "interpose/kinds/child/children.h"
#include "interpose/kinds/fd/descriptors.h"
#include "interpose/kinds/file/temporary_files.h"
#include "interpose/kinds/heap/growth_watches.h"
#include "interpose/kinds/heap/large_blocks.h"
#include "interpose/kinds/heap/zoom.h"
#include "interpose/kinds/mmap/mappings.h"
#include "interpose/ledger/peaks.h"
#include "interpose/loader/linking.h"
#include "interpose/monitor/forked_pages.h"
#include "interpose/monitor/kernel_readings.h"
#include "interpose/monitor/limits.h"
#include "interpose/pools/small_objects.h"
#include "interpose/record/budget_divisor.h"
#include "interpose/record/lifecycle_calls.h"
#include "interpose/sys/files.h"
#include "interpose/sys/side_stack.h"

namespace leakline {
namespace {

using format::Pulse;
using format::Tick;

constexpr Tick kShortestGap = 4;
constexpr Tick kLongestGap = 120;
constexpr int64_t kRunNsPerChoreNs = 400;

// Lets a chore take a fixed share of the time, after a first allowance.
class TimeBudget {
 public:
  template <class Chore>
  bool spend(int64_t allowance_ns, Chore chore) {
    const int64_t began = sys::now_ns();
    const int64_t paid_until = std::max(paid_until_.load(kRelaxed), began);
    if (paid_until > began + allowance_ns * kRunNsPerChoreNs) return false;
    // CPU time, so that being preempted does not put the next one off.
    const int64_t cpu_before = sys::now_ns(CLOCK_THREAD_CPUTIME_ID);
    const int64_t elsewhere = chore();
    const int64_t cost = sys::now_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before + elsewhere;
    paid_until_.store(paid_until + cost * kRunNsPerChoreNs * budget_divisor, kRelaxed);
    return true;
  }

 private:
  std::atomic<int64_t> paid_until_ = 0;
};

LEAKLINE_PER_PROCESS TimeBudget routine_budget;
LEAKLINE_PER_PROCESS TimeBudget requested_budget;
LEAKLINE_PER_PROCESS TimeBudget page_walk_budget;
LEAKLINE_PER_PROCESS TimeBudget allocator_budget;
LEAKLINE_PER_PROCESS TimeBudget page_count_budget;
LEAKLINE_PER_PROCESS TimeBudget peak_budget;
LEAKLINE_PER_PROCESS std::atomic<bool> sampling = false;
LEAKLINE_PER_PROCESS Pulse latest{};
LEAKLINE_PER_PROCESS float anonymous_when_allocator_asked = 0;
LEAKLINE_PER_PROCESS float anonymous_at_fork = 0;
LEAKLINE_PER_PROCESS float anonymous_when_pages_counted = 0;
LEAKLINE_PER_PROCESS float heap_when_pages_counted = 0;
LEAKLINE_PER_PROCESS float resident_at_saved_peak = 0;
LEAKLINE_PER_PROCESS std::atomic<int64_t> heap_at_caught_peak = 0;
LEAKLINE_PER_PROCESS uint32_t sample_count = 0;
LEAKLINE_PER_PROCESS Tick pages_walked_at = 0;
LEAKLINE_PER_PROCESS long faults_when_pages_walked = 0;

// This takes the allocator's locks, so it runs only inside malloc, where the program takes them
// too, with signals open, and only when resident memory has moved.
void ask_allocator() {
  const float moved = latest.anonymous - anonymous_when_allocator_asked;
  if (std::max(moved, -moved) < (1 << 20) + latest.anonymous / 64 || !allocator_locks_are_sound())
    return;
  allocator_budget.spend(2'000'000, [] {
    // Before glibc 2.33 the answer wraps round at 4 GiB, so it may be too low.
    auto* ask = FROM_GLIBC_AS(struct mallinfo2(), "mallinfo2");
    latest.allocator_free = static_cast<float>(
        ask != nullptr
            ? ask().fordblks
            : static_cast<uint32_t>(FROM_GLIBC_AS(struct mallinfo(), "mallinfo")().fordblks));
    anonymous_when_allocator_asked = latest.anonymous;
    return 0;
  });
}

// Measures the pages that a forked child has copied on write. That is slow, so it runs only after
// many page faults, or after a wait that is far longer than the measurement takes.
int64_t measure_copy_on_write(bool is_last) {
  constexpr int64_t kRunNsPerWalkNs = 2000;
  if (ledger::header().identity.forked_from == 0) return 0;
  rusage usage{};
  sys::call(SYS_getrusage, RUSAGE_SELF, &usage);
  const auto faulted = static_cast<float>(usage.ru_minflt - faults_when_pages_walked) * arch::kPage;
  const int64_t waited_ns = int64_t{latest.tick - pages_walked_at} << format::kTickShift;
  if (faulted < latest.anonymous / 8 &&
      waited_ns < cost_of_measuring_ns(latest) * kRunNsPerWalkNs &&
      !(is_last && pages_walked_at != 0))
    return 0;
  pages_walked_at = latest.tick;
  faults_when_pages_walked = usage.ru_minflt;
  sys::with_private_descriptors(
      [] { measure_forked_pages(latest, std::max(latest.anonymous - anonymous_at_fork, 0.0F)); });
  return cost_of_measuring_ns(latest);
}

void count_pages() {
  // A kernel that gives only total memory, such as gVisor, also calls every mapped page resident.
  if (ledger::has_trait(format::kOnlyTotalMemory)) return;
  const float heap = latest.held[index_of(Kind::heap)].bytes;
  if (std::abs(latest.anonymous + latest.shared - anonymous_when_pages_counted) < (256 << 10) &&
      std::abs(heap - heap_when_pages_counted) < large_blocks::kLeastBytes)
    return;
  page_count_budget.spend(30'000'000, [&] {
    ledger::add_trait(format::kCountsPages);
    mappings::count_pages(latest.tick);
    large_blocks::count_pages(latest.tick);
    latest.own_ledger = static_cast<float>(ledger::header().used) * format::kLine;
    latest.own_anonymous = std::max(own_resident_bytes() - latest.own_ledger, 0.0F);
    anonymous_when_pages_counted = latest.anonymous + latest.shared;
    heap_when_pages_counted = heap;
    return 0;
  });
}

// A peak that is a quarter higher is saved regardless of the budget, since memory can grow by that
// factor only a few times.
void maybe_save_peak() {
  const float resident = latest.anonymous + latest.shared;
  const auto save = [&] {
    ledger::save_state_as_peak(latest.tick);
    resident_at_saved_peak = resident;
    return 0;
  };
  if (resident > 1.25F * resident_at_saved_peak) save();
  if (resident > 1.02F * resident_at_saved_peak) peak_budget.spend(10'000'000, save);
}

void append(Pulse pulse) {
  format::Header& header = ledger::header();
  if (header.pulses == 0) {
    const Ref ref = ledger::claim(sizeof(format::Pulses) + format::kMaxPulses * sizeof(Pulse));
    if (ref == 0) return;
    auto& fresh = ledger::at<format::Pulses>(ref);
    fresh.spacing = kShortestGap;
    fresh.pulse_bytes = sizeof(Pulse);
    fresh.held_offset = offsetof(Pulse, held);
    ledger::commit(ref, format::Type::pulses);
    header.pulses = ref;
  }
  auto& record = ledger::at<format::Pulses>(header.pulses);
  Pulse* pulses = format::tail_of<Pulse>(&record);
  uint32_t count = record.count;
  if (count >= 2 && pulses[count - 1].tick < pulses[count - 2].tick + record.spacing)
    pulse.most_heap = std::max(pulse.most_heap, pulses[--count].most_heap);
  if (count == format::kMaxPulses) {
    Pulse* dropped = pulses + format::least_needed<Pulse>({pulses, count});
    dropped[1].most_heap = std::max(dropped[0].most_heap, dropped[1].most_heap);
    std::copy(dropped + 1, pulses + count--, dropped);
  }
  pulses[count] = pulse;
  atomically(record.count).store(count + 1, kRelease);  // pairs with a reader in another process
}

void sample() {
  const Totals totals = process_totals();
  latest.tick = ledger::now();
  for (size_t kind = 0; kind < kKindCount; ++kind) {
    latest.held[kind] = {static_cast<float>(totals[kind].count),
                         static_cast<float>(totals[kind].bytes)};
  }
  if (loader::landmarks.allocator.end != 0) {
    latest.allocator_free =
        static_cast<float>(mappings::allocator_bytes() - totals[index_of(Kind::heap)].bytes);
  }
  sys::with_private_descriptors([&] {
    read_resident(latest);
    growth_watches::follow();
    if (sample_count++ % 16 == 0 && ledger::header().teardown == 0) record_limits(totals);
  });
  latest.most_heap = std::max(static_cast<float>(ledger::take_recent_heap_peak()),
                              latest.held[index_of(Kind::heap)].bytes);
  read_effort(latest);
  count_pages();
  maybe_save_peak();
}

}  // namespace

void schedule_first_pulse() {
  if (ledger::header().identity.forked_from != 0) {
    sys::with_private_descriptors([] { read_resident(latest); });
    latest.inherited = anonymous_at_fork = latest.anonymous;
  }
  next_pulse.store(kShortestGap, kRelaxed);
}

void refresh_records() {
  descriptors::reconcile();
  children::reconcile();
  Event event;
  segments::check_names(event, SIZE_MAX);
  temporary_files::measure(event);
}

void take_pulse(Tick now, bool in_malloc) {
  if (sampling.exchange(true, kAcquire)) return;  // pairs with the releases below
  next_pulse.store(now + std::clamp(now / 64, kShortestGap, kLongestGap), kRelaxed);
  if (in_malloc && loader::landmarks.allocator.end == 0) ask_allocator();
  sample_if_large_tool();
  const bool sampled = routine_budget.spend(10'000'000, [] {
    constexpr int64_t kTypicalHelperNs = 100'000;  // helper threads' CPU time, not on our clock
    sys::on_side_stack([] {
      refresh_records();
      sample();
    });
    return kTypicalHelperNs;
  });
  if (sampled) {
    page_walk_budget.spend(5'000'000, [] { return measure_copy_on_write(false); });
    append(latest);
    const float anonymous = latest.anonymous - latest.own_anonymous;
    small_objects::note_memory(anonymous);
    zoom::note_unused(
        std::min(anonymous - latest.held[index_of(Kind::heap)].bytes, latest.allocator_free), now);
  }
  sampling.store(false, kRelease);
}

void take_pulse_now() {
  const bool alone = !sampling.exchange(true, kAcquire);
  sys::on_side_stack([&] {
    refresh_records();
    // A process that ends before its first pulse has no curve to finish.
    if (!alone || ledger::now() < kShortestGap) return;
    sample();
    measure_copy_on_write(true);
    append(latest);
  });
  if (alone) sampling.store(false, kRelease);
}

void catch_peak() {
  const int64_t heap = process_total(Kind::heap).bytes;
  if (heap - heap / 32 <= heap_at_caught_peak.load(kRelaxed) || this_thread.in_vfork_child ||
      next_pulse.load(kRelaxed) == UINT32_MAX || sampling.exchange(true, kAcquire))
    return;
  heap_at_caught_peak.store(heap, kRelaxed);
  sys::on_side_stack([] {
    sample();
    append(latest);
  });
  sampling.store(false, kRelease);
}

void reconcile_descriptors_soon() {
  if (this_thread.in_vfork_child || process_total(Kind::fd).count == 0) return;
  requested_budget.spend(2'000'000, [] {
    descriptors::reconcile();
    return 0;
  });
}

}  // namespace leakline
