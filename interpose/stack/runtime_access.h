// The way into the attached runtimes, which may shut down or be unloaded on another thread.
// May run in a signal handler. Only the waits block, and not for ever.
#pragma once

#include "interpose/stack/runtime.h"

namespace leakline::stack {

// How many threads are inside a RuntimeAccess. The count is spread over several cache lines where
// every block is recorded, and is all in the first where frees have to look at it.
struct alignas(64) ReaderCount {
  std::atomic<int> count;
};
extern std::array<ReaderCount, 16> reader_counts;
void spread_reader_counts(bool spreads);

// While this lives, its runtimes stay loaded. If a runtime begins to finalize meanwhile, its
// releases of memory wait for this to end.
class RuntimeAccess {
 public:
  RuntimeAccess();
  ~RuntimeAccess();
  RuntimeAccess(const RuntimeAccess&) = delete;
  RuntimeAccess& operator=(const RuntimeAccess&) = delete;

  [[nodiscard]] Languages languages() const { return languages_; }

 private:
  std::atomic<int>* count_ = nullptr;
  Languages languages_ = 0;
};

// These run Runtime::collect and Runtime::complete for the languages of a RuntimeAccess.
uint64_t hash_managed_frames(RuntimeFrames& thread, Languages languages);
void complete_managed_frames(RuntimeFrames& thread, Languages languages);

// Inside a RuntimeAccess, holds back every release of memory in the process while it lives. That
// makes it safe to follow a runtime's lists without its locks.
class ReleasesHeld {
 public:
  ReleasesHeld();
  ~ReleasesHeld();
  ReleasesHeld(const ReleasesHeld&) = delete;
  ReleasesHeld& operator=(const ReleasesHeld&) = delete;
};

// A release that is not recorded can skip before_memory_release() while this is 0.
[[gnu::always_inline]] inline int known_readers() { return reader_counts[0].count.load(kRelaxed); }
// Call before memory goes back to the system or the allocator.
void before_memory_release();
void wait_for_readers(int64_t limit_ns);

// These ask whichever runtime manages native memory.
Phase runtime_phase();
bool is_runtime_arena(size_t bytes);
Disguise runtime_disguise();
void expose_small_objects();
bool name_cycle_members(std::span<format::Ref> functions);
bool is_dead_class(Span block);

}  // namespace leakline::stack
