// Samples the small objects of Julia 1.12. Its large ones come from malloc, and are recorded there.
// A sample's fate is read from the collector's bits in its header, so the job allocates nothing for
// us and keeps nothing longer.
#include "interpose/heaps/survivors.h"
#include "interpose/kinds/heap/sampling.h"
#include "interpose/loader/late_hooks.h"

namespace leakline::julia {

static void set_resting(bool rests);

namespace {

using heaps::Fate;
using heaps::ObjectSample;

constexpr size_t kLargestSmall = 2024;
constexpr size_t kHeaderBytes = 8;
constexpr uintptr_t kFlagBits = 15;

// The two lowest bits of a header.
enum Bits : uint8_t { kYoungOrFree, kRemembered, kOld, kOldAndMarked };
// ObjectSample::mark has this flag and the bits from before the collection that is to test it.
constexpr uint8_t kIsUnderTest = 4;

// jl_gc_num_t
struct Statistics {
  std::array<uint64_t, 11> before;
  int32_t collections;
  int32_t full_sweeps;
  std::array<uint64_t, 32> after;
};

LEAKLINE_PER_PROCESS heaps::Survivors survivors;
LEAKLINE_PER_PROCESS format::JuliaRoots roots{};
LEAKLINE_PER_PROCESS std::atomic<bool> has_tried = false;
LEAKLINE_PER_PROCESS std::atomic<size_t> threads_seen = 0;
using ReadStatistics = Statistics();
using GetBytes = int64_t();
using GetAddress = uintptr_t();
constinit ReadStatistics* read_statistics = nullptr;
constinit GetBytes* read_live_bytes = nullptr;
constinit GetAddress* current_task = nullptr;
constinit GetAddress* thread_state = nullptr;
// Only inside Survivors::exclusively().
constinit int32_t full_sweeps = 0;
constinit bool marks_everything = false;
constinit bool has_test_open = false;
constinit int64_t highest_live_bytes = 0;
constinit int64_t last_rise_ns = 0;
constinit int64_t wanted_until_ns = 0;

LEAKLINE_PER_THREAD int64_t bytes_to_sample = 0;
LEAKLINE_PER_THREAD uint64_t drawn_at = 0;
LEAKLINE_PER_THREAD uint64_t thread_random = 0;

uintptr_t header_of(uintptr_t object) { return peek(object - kHeaderBytes); }

// A sweep makes every survivor old, and puts a dead object on a free list, which clears its bits.
// But it leaves a page with no survivor untouched. An old object there is dead if the collection
// has not marked it. That shows only after a quick sweep, since a full one clears the marks.
Fate fate_of(ObjectSample& sample, bool was_full_sweep) {
  const uint8_t mark = std::exchange(sample.mark, 0);
  if (mark == 0) return Fate::untested;
  const uintptr_t header = header_of(sample.address);
  const uintptr_t bits = header & kOldAndMarked;
  const bool was_passed_over = bits == kOld && mark == (kIsUnderTest | kOld) && !was_full_sweep;
  return bits == kYoungOrFree || (header & ~kFlagBits) != sample.handle || was_passed_over
             ? Fate::died
             : Fate::survived;
}

void close_test(bool was_asked_for_in_full) {
  if (!std::exchange(has_test_open, false)) return;
  const int32_t sweeps = read_statistics().full_sweeps;
  const bool was_full_sweep = std::exchange(full_sweeps, sweeps) != sweeps;
  survivors.sweep([&](ObjectSample& sample, Fate& fate) { fate = fate_of(sample, was_full_sweep); },
                  [](uint64_t /*tag*/) {});
  // The collection after a full sweep is the one that finds the old garbage. GC.gc() makes both.
  if (std::exchange(marks_everything, was_full_sweep) || was_asked_for_in_full)
    survivors.note_full_collection();
}

// Whoever has the table reaches no safepoint meanwhile, so this wait is short.
void with_table(Callback<> task) {
  if (!survivors.has_started()) return;
  const sys::ErrnoKept errno_kept;
  while (!survivors.exclusively(task)) sys::pause_briefly();
}

// A finalizer may start a collection before after_collection() has run for the last one.
void before_collection(int /*kind*/) {
  with_table([] {
    close_test(false);
    has_test_open = true;
    survivors.for_each([](ObjectSample& sample) {
      const uintptr_t header = header_of(sample.address);
      sample.mark = kIsUnderTest | (header & kOldAndMarked);
      if (sample.collections == 0) sample.handle = header & ~kFlagBits;
    });
  });
}

// The hook's countdown costs a job that does nothing but allocate about 5%. So in auto mode it
// rests in such a job while the live heap sets no new high, as it would with a leak.
void choose_whether_to_rest() {
  constexpr int64_t kLeastRise = 1 << 20;
  constexpr int64_t kShortestStayNs = 250'000'000;
  constexpr uint64_t kIntervalOfBusyJob = 1 << 20;
  const int64_t live = read_live_bytes();
  const int64_t now = sys::now_ns();
  // A peak that is long over must not hide a later leak.
  if (live < highest_live_bytes / 2) highest_live_bytes = live;
  if (live >= highest_live_bytes + kLeastRise) {
    highest_live_bytes = live;
    const int64_t before = std::exchange(last_rise_ns, now);
    wanted_until_ns = now + std::max(before == 0 ? 0 : 2 * (now - before), kShortestStayNs);
  }
  set_resting(now > wanted_until_ns && survivors.interval() >= kIntervalOfBusyJob &&
              !ledger::has_trait(format::kExactMode));
}

void after_collection(int kind) {
  constexpr int kFull = 1;
  with_table([&] {
    close_test(kind == kFull);
    choose_whether_to_rest();
  });
}

// The collector calls this for each task that is alive. A task may displace another.
void note_task(uintptr_t task, int /*is_root*/ = 0) {
  roots.tasks[hash_of(task) % roots.tasks.size()] = task;
}

// The layout of a thread's state depends on how Julia was built, but its list of finalizers always
// follows its pthread_t and one word more.
void note_thread() {
  constexpr size_t kLargestState = 16 << 10;
  const size_t index = threads_seen.fetch_add(1, kRelaxed);
  const uintptr_t state = thread_state();
  for (uintptr_t place = state;
       index < roots.finalizer_lists.size() && place < state + kLargestState &&
       (place % arch::kPage != 0 || sys::is_readable(place));
       place += sizeof place) {
    if (peek(place) != arch::thread_pointer()) continue;
    roots.finalizer_lists[index] = place + 2 * sizeof place;
    return;
  }
}

void start_sampling(uintptr_t allocator) {
  const loader::LoadedObject library = loader::object_at(allocator);
  if (!library || (stack::attached_runtimes.load(kRelaxed) & stack::bit_of(Language::julia)) == 0)
    return;
  const loader::ElfObject symbols(*library.map);
  const auto global = [](const char* name) { return loader::last_definition_of(name); };
  using Listen = void(uintptr_t callback, int enable);
  const std::array<std::pair<Listen*, uintptr_t>, 3> listeners = {
      {{symbols.function<Listen>("ijl_gc_set_cb_pre_gc"),
        std::bit_cast<uintptr_t>(&before_collection)},
       {symbols.function<Listen>("ijl_gc_set_cb_post_gc"),
        std::bit_cast<uintptr_t>(&after_collection)},
       {symbols.function<Listen>("ijl_gc_set_cb_task_scanner"),
        std::bit_cast<uintptr_t>(&note_task)}}};
  read_statistics = symbols.function<ReadStatistics>("ijl_gc_num");
  read_live_bytes = symbols.function<GetBytes>("ijl_gc_live_bytes");
  current_task = symbols.function<GetAddress>("ijl_get_current_task");
  thread_state = symbols.function<GetAddress>("ijl_get_ptls_states");
  const uintptr_t frames_offset = global("jl_task_gcstack_offset");
  roots.main_module = global("jl_main_module");
  roots.base_module = global("jl_base_module");
  roots.small_types = global("jl_small_typeof");
  if (read_statistics == nullptr || read_live_bytes == nullptr || current_task == nullptr ||
      thread_state == nullptr || frames_offset == 0 || roots.small_types == 0 ||
      std::ranges::any_of(listeners, [](const auto& each) { return each.first == nullptr; }) ||
      !survivors.start(Pool::julia, 0))
    return;
  roots.frames_in_task = peek<int32_t>(frames_offset);
  ledger::guide().julia_roots = address_of(&roots);
  const stack::Muted muted;
  for (const auto& [listen, callback] : listeners) listen(callback, 1);
}

std::string_view name_of_type(uintptr_t type) {
  if (type < format::kSmallJuliaTags) type = peek(roots.small_types + type);
  if (type == 0) return "object";
  const std::string_view name =
      pointer_to<const char>(peek(peek(type)) + format::kTextInJuliaSymbol);
  return name == "GenericMemory" ? "Memory" : name;
}

// The real allocator may collect or throw, so nothing of ours is held during it.
template <class Allocate>
[[gnu::always_inline]] inline void* sample_object(size_t bytes, uintptr_t type, uintptr_t allocator,
                                                  Allocate allocate) {
  const CallSite caller = arch::caller();
  bytes_to_sample = 0;
  if (stack::Muted::active || bytes == 0) return allocate();
  if (is_tracing() && !has_tried.exchange(true)) start_sampling(allocator);
  if (!is_tracing() || !survivors.has_started()) {
    constexpr int64_t kBytesUntilNextTry = 16 << 20;
    bytes_to_sample = kBytesUntilNextTry;
    return allocate();
  }
  if (thread_random == 0) {
    thread_random = mix(arch::thread_pointer(), sys::now_ns());
    note_thread();
  }
  note_task(current_task());
  survivors.charge_for_sample();
  const uint64_t interval = std::exchange(drawn_at, survivors.interval());
  bytes_to_sample = static_cast<int64_t>(sampling::next_gap(drawn_at, thread_random));
  if (interval == 0) return allocate();
  const Ref cell = survivors.cell_for(name_of_type(type), caller);
  void* object = allocate();
  survivors.add({.address = address_of(object), .bytes = bytes, .cell = cell, .weight = 1},
                interval, [](uint64_t /*tag*/) {});
  return object;
}

// Of a large Memory only the head is a small object, and a long string is none.
constexpr size_t bytes_of_memory(size_t data_bytes) {
  return kHeaderBytes + 16 + (data_bytes <= kLargestSmall - 16 ? data_bytes : 8);
}
constexpr size_t bytes_of_string(size_t length) {
  return length + 9 <= kLargestSmall && length != 0 ? kHeaderBytes + length + 9 : 0;
}
constexpr uintptr_t kStringTag = 10 << 4;

}  // namespace

// A small object takes Julia about 40 cycles, so neither the hook nor the countdown may need a
// frame. The hook is one jump: to the real allocator while sampling rests, and otherwise to the
// countdown.
#define JULIA_ALLOCATOR(name, parameters, bytes, type, ...)                                 \
  [[gnu::noinline]] static void* sampled_##name parameters;                                 \
  static void* counted_##name parameters;                                                   \
  static constinit std::atomic<decltype(&counted_##name)> route_of_##name = counted_##name; \
  LEAKLINE_LATE_HOOK(void*, name, parameters) {                                             \
    return route_of_##name.load(kRelaxed)(__VA_ARGS__);                                     \
  }                                                                                         \
  static void* counted_##name parameters {                                                  \
    auto* real = pointer_to<decltype(name)>(late_##name.definition.load(kRelaxed));         \
    if (real != nullptr && (bytes_to_sample -= static_cast<int64_t>(bytes)) > 0) [[likely]] \
      return real(__VA_ARGS__);                                                             \
    return sampled_##name(__VA_ARGS__);                                                     \
  }                                                                                         \
  static void* sampled_##name parameters {                                                  \
    auto* real = LATE_REAL(name);                                                           \
    return sample_object(bytes, type, std::bit_cast<uintptr_t>(real),                       \
                         [&] { return real(__VA_ARGS__); });                                \
  }

JULIA_ALLOCATOR(ijl_gc_small_alloc, (void* thread, int pool, uint32_t bytes, uintptr_t type), bytes,
                type, thread, pool, bytes, type)
JULIA_ALLOCATOR(jl_alloc_genericmemory_unchecked, (void* thread, size_t bytes, uintptr_t type),
                bytes_of_memory(bytes), type, thread, bytes, type)
JULIA_ALLOCATOR(ijl_alloc_string, (size_t length), bytes_of_string(length), kStringTag, length)
JULIA_ALLOCATOR(ijl_pchar_to_string, (const char* text, size_t length), bytes_of_string(length),
                kStringTag, text, length)

static void set_resting(bool rests) {
#define JULIA_ROUTE(name)                                                                       \
  route_of_##name.store(rests&& late_##name.definition != 0 ? LATE_REAL(name) : counted_##name, \
                        kRelaxed)
  JULIA_ROUTE(ijl_gc_small_alloc);
  JULIA_ROUTE(jl_alloc_genericmemory_unchecked);
  JULIA_ROUTE(ijl_alloc_string);
  JULIA_ROUTE(ijl_pchar_to_string);
}

}  // namespace leakline::julia
