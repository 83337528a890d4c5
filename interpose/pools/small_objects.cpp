#include "interpose/pools/small_objects.h"

#include "interpose/kinds/heap/heap.h"
#include "interpose/kinds/heap/sampling.h"
#include "interpose/pools/pool_blocks.h"
#include "interpose/record/budget_divisor.h"
#include "interpose/runtimes/python/code.h"
#include "interpose/runtimes/python/memory.h"
#include "interpose/stack/meanwhile.h"

namespace leakline::small_objects {
namespace {

using python::Domain;

// pymalloc passes a larger request on to malloc. So we ask for one byte more than this to get a
// block whose release `free` will see, and need no hook on the release of the other objects.
constexpr size_t kLargestSmall = 512;
constexpr uint64_t kShortestSampleInterval = 64 << 10;
constexpr uint16_t kFlags = format::flags_of(Pool::python) | format::kUncounted | format::kWeighted;

// A stop is an allocation at which the countdown runs out. Some stops record the object as a
// sample. The others, or a share of them in a worker, only capture the stack for the libraries'
// threads. This is the mean time between stops that we aim for.
constexpr int64_t kNsPerStop = 1'600'000;
constexpr int64_t kShortestStayNs = 1'000'000'000;

constinit std::array<python::Allocator, 3> originals{};  // by Domain
constinit std::atomic<int64_t> wanted_until_ns = 0;
constinit std::atomic<int64_t> paid_until_ns = 0;
constinit bool is_forbidden = false;
LEAKLINE_PER_PROCESS float highest_bytes = 0;
LEAKLINE_PER_PROCESS int64_t last_growth_ns = 0;

LEAKLINE_PER_THREAD uint64_t countdown = 0;
LEAKLINE_PER_THREAD uint64_t interval = 0;
LEAKLINE_PER_THREAD uint64_t random_state = 0;

void unwrap();

// `debt` is how far the stops have run ahead of one for each kNsPerStop. The interval doubles as
// the debt grows, and so settles where stops come at that rate.
void restart_countdown() {
  constexpr int64_t kNsPerDoubling = 50'000'000;
  constexpr int64_t kDoublings = 16;
  const int64_t now = sys::now_ns();
  const int64_t debt = std::clamp<int64_t>(paid_until_ns.load(kRelaxed) - now + kNsPerStop,
                                           kNsPerStop, kDoublings * kNsPerDoubling);
  paid_until_ns.store(now + debt, kRelaxed);
  if (random_state == 0) random_state = mix(arch::thread_pointer(), now);
  interval = uint64_t{256} << debt / kNsPerDoubling;
  countdown = sampling::next_gap(interval, random_state);
  if (!python::layout.free_threaded && (is_forbidden || now > wanted_until_ns.load(kRelaxed)))
    unwrap();
}

// 0 for a stop that is no sample.
uint64_t weight_of_stop(size_t bytes, uint64_t sample_interval) {
  if (interval == 0 || bytes == 0 || is_forbidden ||
      (bytes > kLargestSmall && !python::layout.free_threaded))
    return 0;
  const auto chance = [&](uint64_t gap) {
    return sampling::chance_within(static_cast<double>(bytes) / static_cast<double>(gap));
  };
  const bool is_kept =
      sampling::uniform(random_state) * chance(interval) <= chance(sample_interval);
  return is_kept ? sampling::weight(bytes, sample_interval, random_state) : 0;
}

template <class Allocate>
[[gnu::noinline]] void* stop_at(size_t bytes, Allocate allocate) {
  const uint64_t sample_interval = std::max(interval, kShortestSampleInterval);
  const bool records = is_recording();
  const uint64_t weight = records ? weight_of_stop(bytes, sample_interval) : 0;
  restart_countdown();
  const auto allocate_from_malloc = [&] {
    const stack::Muted muted;
    return allocate(kLargestSmall + 1);
  };
  void* object =
      weight == 0 || python::layout.free_threaded ? allocate(bytes) : allocate_from_malloc();
  if (!records || object == nullptr) return object;
  Event event;
  if (weight == 0 && sampling::uniform(random_state) * static_cast<double>(budget_divisor) > 1)
    return object;
  const Block block = {event.site(Kind::heap, arch::caller(), kFlags), bytes, weight};
  if (weight == 0) return object;
  python::layout.free_threaded ? pools::add(event, object, block) : heap::add(event, object, block);
  return object;
}

template <class Allocate>
[[gnu::always_inline]] inline void* count_down(size_t bytes, Allocate allocate) {
  if (bytes >= countdown) return stop_at(bytes, allocate);
  countdown -= bytes;
  return allocate(bytes);
}

template <Domain kDomain>
constexpr python::Allocator kHooks = {
    nullptr,
    [](void* context, size_t bytes) {
      return count_down(
          bytes, [context](size_t asked) { return originals[kDomain].allocate(context, asked); });
    },
    [](void* context, size_t count, size_t size) {
      return count_down(count * size, [context](size_t asked) {
        return originals[kDomain].allocate_zeroed(context, 1, asked);
      });
    },
    // A free-threaded interpreter passes nothing on to malloc, and so needs these two as well.
    [](void* context, void* object, size_t bytes) {
      heap::drop(pools::take(object));
      return count_down(bytes, [context, object](size_t asked) {
        return originals[kDomain].reallocate(context, object, asked);
      });
    },
    [](void* context, void* object) {
      heap::drop(pools::take(object));
      originals[kDomain].release(context, object);
    }};

// A debugging allocator, or tracemalloc's, has a context. We leave those alone.
template <Domain kDomain>
void wrap() {
  const python::Allocator current = python::allocator_of(kDomain);
  if (current.context != nullptr || current.allocate == kHooks<kDomain>.allocate ||
      current.allocate == python::allocator_of(python::kRaw).allocate ||
      (originals[kDomain].allocate != nullptr && current.allocate != originals[kDomain].allocate))
    return;
  originals[kDomain] = current;
  python::Allocator hooks = kHooks<kDomain>;
  if (!python::layout.free_threaded) {
    hooks.reallocate = current.reallocate;
    hooks.release = current.release;
  }
  python::set_allocator(kDomain, hooks);
}

// Restores the original allocators, unless something has wrapped our hooks since. Such a wrapper
// goes on calling our hooks.
void unwrap() {
  for (const auto& [domain, hooks] : {std::pair(python::kMemory, kHooks<python::kMemory>),
                                      std::pair(python::kObjects, kHooks<python::kObjects>)}) {
    if (python::allocator_of(domain).allocate == hooks.allocate)
      python::set_allocator(domain, originals[domain]);
  }
}

}  // namespace

// Sampling goes on for twice the time between two rises, so it lasts even through a slow leak.
void note_memory(float anonymous_bytes) {
  constexpr float kLeastRise = 1 << 20;
  if (is_forbidden || !python::has_made_arenas()) return;
  const bool has_risen = anonymous_bytes >= highest_bytes + kLeastRise;
  if (has_risen) highest_bytes = anonymous_bytes;
  if (!python::arenas_have_grown() && !(has_risen && stack::meanwhile::was_asked())) return;
  const int64_t now = sys::now_ns();
  const int64_t before = std::exchange(last_growth_ns, now);
  if (before == 0) return;
  wanted_until_ns.store(now + std::max(2 * (now - before), kShortestStayNs), kRelaxed);
  python::send_errand(python::sample_small_objects);
}

void never_sample() { is_forbidden = true; }

}  // namespace leakline::small_objects

void leakline::python::sample_small_objects() {
  small_objects::wrap<kMemory>();
  small_objects::wrap<kObjects>();
}
