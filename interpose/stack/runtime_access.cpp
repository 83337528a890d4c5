#include "interpose/stack/runtime_access.h"

#include "interpose/format/hash.h"

namespace leakline::stack {

LEAKLINE_PER_PROCESS decltype(reader_counts) reader_counts{};

namespace {

constexpr int64_t kLongestReadNs = 100'000'000;

constinit size_t spread_mask = 0;
LEAKLINE_PER_PROCESS std::atomic<int> release_holders = 0;

// Calls ask(runtime) on the runtime that manages native memory, or returns `otherwise`.
template <class Answer, class Ask>
Answer ask_memory_manager(Answer otherwise, Ask ask) {
  const Languages manager = attached_runtimes.load(kAcquire) & memory_managers.load(kRelaxed);
  if (manager == 0) return otherwise;
  const Runtime& runtime = runtime_of(static_cast<Language>(std::countr_zero(manager)));
  if ((manager & permanent_runtimes) != 0) [[likely]]
    return ask(runtime);
  const RuntimeAccess access;
  return (access.languages() & manager) != 0 ? ask(runtime) : otherwise;
}

template <class Visit>
void for_each_runtime(const RuntimeFrames& thread, Languages languages, Visit visit) {
  // A handler may have interrupted a runtime between two stores to its frames.
  if (languages == 0 || thread.native.crossed_signal()) return;
  const Muted muted;
  for (; languages != 0; languages &= languages - 1)
    visit(runtime_of(static_cast<Language>(std::countr_zero(languages))));
}

}  // namespace

uint64_t hash_managed_frames(RuntimeFrames& thread, Languages languages) {
  uint64_t hash = 0;
  for_each_runtime(thread, languages,
                   [&](const Runtime& runtime) { hash = mix(hash, runtime.collect(thread)); });
  return hash;
}

void complete_managed_frames(RuntimeFrames& thread, Languages languages) {
  for_each_runtime(thread, languages, [&](const Runtime& runtime) {
    if (runtime.complete != nullptr) runtime.complete(thread);
  });
}

void spread_reader_counts(bool spreads) { spread_mask = spreads ? reader_counts.size() - 1 : 0; }

RuntimeAccess::RuntimeAccess() {
  if (attached_runtimes.load(kRelaxed) == 0) return;
  count_ = &reader_counts[hash_of(arch::thread_pointer()) & spread_mask].count;
  // Either a thread that detaches or finalizes sees this count, or we see what it did before.
  count_->fetch_add(1);
  languages_ = attached_runtimes.load();
}

RuntimeAccess::~RuntimeAccess() {
  if (count_ != nullptr) count_->fetch_sub(1, kRelease);
}

ReleasesHeld::ReleasesHeld() { release_holders.fetch_add(1); }
ReleasesHeld::~ReleasesHeld() { release_holders.fetch_sub(1, kRelease); }

[[gnu::noinline]] void wait_for_readers(int64_t limit_ns) {
  for (const ReaderCount& readers : reader_counts)
    sys::wait_until([&] { return readers.count.load() == 0; }, limit_ns);
}

void before_memory_release() {
  // Finalization frees the frames of daemon threads, which may be reading them in a hook.
  if (runtime_phase() == Phase::finalizing) [[unlikely]]
    wait_for_readers(kLongestReadNs);
  if (release_holders.load() != 0) [[unlikely]]
    sys::wait_until([] { return release_holders.load() == 0; }, kLongestReadNs);
}

Phase runtime_phase() {
  return ask_memory_manager(Phase::absent, [](const Runtime& runtime) { return runtime.phase(); });
}

bool is_runtime_arena(size_t bytes) {
  return ask_memory_manager(false, [&](const Runtime& runtime) { return runtime.is_arena(bytes); });
}

void expose_small_objects() {
  ask_memory_manager(false, [](const Runtime& runtime) {
    runtime.expose_small_objects();
    return true;
  });
}

bool name_cycle_members(std::span<format::Ref> functions) {
  const Muted muted;
  return ask_memory_manager(
      false, [&](const Runtime& runtime) { return runtime.name_cycle_members(functions); });
}

bool is_dead_class(Span block) {
  return ask_memory_manager(false,
                            [&](const Runtime& runtime) { return runtime.is_dead_class(block); });
}

Disguise runtime_disguise() {
  return ask_memory_manager(Disguise{}, [](const Runtime& runtime) { return runtime.disguise; });
}

}  // namespace leakline::stack
