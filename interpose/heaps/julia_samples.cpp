// Samples the small objects of Julia 1.12. Its large ones come from malloc, and are recorded there.
// A sample's fate is read from the collector's bits in its header, so the job allocates nothing for
// us and keeps nothing longer.
#include "interpose/heaps/survivors.h"
#include "interpose/kinds/heap/sampling.h"
#include "interpose/loader/late_hooks.h"

namespace leakline::julia {
namespace {

using heaps::Fate;
using heaps::ObjectSample;

constexpr size_t kLargestSmall = 2024;
constexpr size_t kHeaderBytes = 8;
constexpr uintptr_t kFlagBits = 15;
constexpr uintptr_t kSmallTags = 1024;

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
using GetAddress = uintptr_t();
constinit ReadStatistics* read_statistics = nullptr;
constinit GetAddress* current_task = nullptr;
constinit GetAddress* thread_state = nullptr;
// Only inside Survivors::exclusively().
constinit int32_t full_sweeps = 0;
constinit bool marks_everything = false;
constinit bool has_test_open = false;

LEAKLINE_PER_THREAD uint64_t bytes_to_sample = 0;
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

void after_collection(int kind) {
  constexpr int kFull = 1;
  with_table([&] { close_test(kind == kFull); });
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
  current_task = symbols.function<GetAddress>("ijl_get_current_task");
  thread_state = symbols.function<GetAddress>("ijl_get_ptls_states");
  const uintptr_t frames_offset = global("jl_task_gcstack_offset");
  roots.main_module = global("jl_main_module");
  roots.base_module = global("jl_base_module");
  roots.small_types = global("jl_small_typeof");
  if (read_statistics == nullptr || current_task == nullptr || thread_state == nullptr ||
      frames_offset == 0 || roots.small_types == 0 ||
      std::ranges::any_of(listeners, [](const auto& each) { return each.first == nullptr; }) ||
      !survivors.start(Pool::julia, 0))
    return;
  roots.frames_in_task = peek<int32_t>(frames_offset);
  ledger::guide().julia_roots = address_of(&roots);
  const stack::Muted muted;
  for (const auto& [listen, callback] : listeners) listen(callback, 1);
}

std::string_view name_of_type(uintptr_t type) {
  constexpr size_t kTextInSymbol = 24;
  if (type < kSmallTags) type = peek(roots.small_types + type);
  if (type == 0) return "object";
  const std::string_view name = pointer_to<const char>(peek(peek(type)) + kTextInSymbol);
  return name == "GenericMemory" ? "Memory" : name;
}

// `allocate` may collect or throw, so nothing of ours is held during it.
template <class Allocate>
[[gnu::noinline]] void* sample_object(size_t bytes, uintptr_t type, uintptr_t allocator,
                                      Allocate allocate) {
  const CallSite caller = arch::caller();
  if (!is_recording()) return allocate();
  if (!has_tried.exchange(true)) start_sampling(allocator);
  if (!survivors.has_started()) {
    constexpr uint64_t kBytesUntilNextTry = 16 << 20;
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
  bytes_to_sample = sampling::next_gap(drawn_at, thread_random);
  if (interval == 0) return allocate();
  const Ref cell = survivors.cell_for(name_of_type(type), caller);
  void* object = allocate();
  survivors.add({.address = address_of(object), .bytes = bytes, .cell = cell, .weight = 1},
                interval, [](uint64_t /*tag*/) {});
  return object;
}

template <class Function, class... Arguments>
[[gnu::always_inline]] inline void* count_down(size_t bytes, uintptr_t type, Function* real,
                                               Arguments... arguments) {
  if (bytes < bytes_to_sample) [[likely]] {
    bytes_to_sample -= bytes;
    return real(arguments...);
  }
  return sample_object(bytes, type, std::bit_cast<uintptr_t>(real),
                       [=] { return real(arguments...); });
}

// Of a large Memory only the head is a small object.
constexpr size_t bytes_of_memory(size_t data_bytes) {
  constexpr size_t kHead = kHeaderBytes + 16;
  return round_up(kHead + (data_bytes <= kLargestSmall - 16 ? data_bytes : 8), 8);
}

constexpr uintptr_t kStringTag = 10 << 4;
constexpr size_t bytes_of_string(size_t length) {
  return length + 9 <= kLargestSmall ? round_up(kHeaderBytes + length + 9, 8) : 0;
}

}  // namespace

LEAKLINE_LATE_HOOK(void*, ijl_gc_small_alloc, (void* thread, int pool, int bytes, uintptr_t type)) {
  return count_down(bytes, type, LATE_REAL(ijl_gc_small_alloc), thread, pool, bytes, type);
}

LEAKLINE_LATE_HOOK(void*, jl_alloc_genericmemory_unchecked,
                   (void* thread, size_t bytes, uintptr_t type)) {
  return count_down(bytes_of_memory(bytes), type, LATE_REAL(jl_alloc_genericmemory_unchecked),
                    thread, bytes, type);
}

LEAKLINE_LATE_HOOK(void*, ijl_alloc_string, (size_t length)) {
  auto* real = LATE_REAL(ijl_alloc_string);
  const size_t bytes = length == 0 ? 0 : bytes_of_string(length);
  return bytes == 0 ? real(length) : count_down(bytes, kStringTag, real, length);
}

LEAKLINE_LATE_HOOK(void*, ijl_pchar_to_string, (const char* text, size_t length)) {
  auto* real = LATE_REAL(ijl_pchar_to_string);
  const size_t bytes = length == 0 ? 0 : bytes_of_string(length);
  return bytes == 0 ? real(text, length) : count_down(bytes, kStringTag, real, text, length);
}

}  // namespace leakline::julia
