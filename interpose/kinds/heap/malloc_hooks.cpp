// The malloc family. Each hook decides in a few instructions, and tail-calls unless it records.
#include <malloc.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

#include "interpose/kinds/heap/growth_watches.h"
#include "interpose/kinds/heap/heap.h"
#include "interpose/loader/linking.h"

namespace leakline {
namespace {

// These four are hot enough to go without REAL()'s check: each pointer starts at a function that
// looks up the real one.
#define HOT(Result, name, parameters, ...)                                  \
  Result resolve_##name parameters;                                         \
  constinit std::atomic<Result(*) parameters> next_##name = resolve_##name; \
  Result resolve_##name parameters {                                        \
    next_##name.store(REAL(name), kRelaxed);                                \
    return REAL(name)(__VA_ARGS__);                                         \
  }                                                                         \
  Result real_##name parameters { return next_##name.load(kRelaxed)(__VA_ARGS__); }
HOT(void*, malloc, (size_t bytes), bytes)
HOT(void*, calloc, (size_t count, size_t size), count, size)
HOT(void*, realloc, (void* old, size_t bytes), old, bytes)
HOT(void, free, (void* block), block)

constinit std::atomic<bool> moved_break = false;

void* recorded(void* block, size_t bytes, const CallSite& caller) {
  heap::record(block, bytes, caller);
  return block;
}

// The slow halves are tail-called, so their caller is the program.
[[gnu::noinline]] void* recorded_malloc(size_t bytes) {
  return recorded(real_malloc(bytes), bytes, arch::caller());
}

[[gnu::noinline]] void* recorded_calloc(size_t count, size_t size) {
  return recorded(real_calloc(count, size), count * size, arch::caller());
}

[[gnu::noinline, gnu::flatten]] void recorded_free(void* block) {
  // The record goes before the real free, so that a pulse in this event finds the block's pages
  // still resident.
  heap::release(block);
  real_free(block);
}

// The new block is counted before the old one is dropped, or the site's floor would dip to zero.
template <class Reallocate>
void* move_record(void* old, size_t bytes, const CallSite& caller, Reallocate reallocate) {
  const bool skipped = heap::skips(bytes);
  before_memory_release();
  if (growth_watches::has_any.load(kRelaxed)) [[unlikely]]
    growth_watches::before_release(old, true);
  const Block taken = heap::watches_release(old) ? heap::take(old) : Block{};
  void* block = reallocate();
  if (!skipped) heap::record(block, bytes, caller);
  const bool failed = block == nullptr && bytes != 0;
  failed ? heap::put_back(old, taken) : heap::drop(taken);
  return block;
}

[[gnu::noinline]] void* recorded_realloc(void* old, size_t bytes) {
  return move_record(old, bytes, arch::caller(), [&] { return real_realloc(old, bytes); });
}

void* maybe_recorded(void* block, size_t bytes, const CallSite& caller) {
  return heap::skips(bytes) ? block : recorded(block, bytes, caller);
}

// libc's versions of some functions call malloc, while an allocator's own may not.
template <class Function>
bool bypasses_malloc(Function* function) {
  return loader::landmarks.allocator.contains(reinterpret_cast<uintptr_t>(function));
}

}  // namespace

LEAKLINE_EXPORT void* malloc(size_t bytes) noexcept {
  if (heap::skips(bytes)) [[likely]]
    return real_malloc(bytes);
  return recorded_malloc(bytes);
}

LEAKLINE_EXPORT void* calloc(size_t count, size_t size) noexcept {
  if (heap::skips(count * size)) [[likely]]
    return real_calloc(count, size);
  return recorded_calloc(count, size);
}

LEAKLINE_EXPORT void* realloc(void* old, size_t bytes) noexcept {
  if (!heap::watches_release(old) && heap::skips(bytes)) [[likely]]
    return real_realloc(old, bytes);
  return recorded_realloc(old, bytes);
}

LEAKLINE_EXPORT void free(void* block) noexcept {
  if (!heap::watches_release(block)) [[likely]]
    return real_free(block);
  recorded_free(block);
}

// C23 added these. Where only another allocator than the one that serves malloc has them, or none
// has, the block goes to free.
#define FREE_SIZED(name, parameters, ...)                                                    \
  LEAKLINE_EXPORT void name parameters noexcept {                                            \
    auto* real = REAL_AS(void parameters, #name, "");                                        \
    if (real == nullptr || (loader::landmarks.allocator.end != 0 && !bypasses_malloc(real))) \
      return free(block);                                                                    \
    if (heap::watches_release(block)) heap::release(block);                                  \
    real(__VA_ARGS__);                                                                       \
  }
FREE_SIZED(free_sized, (void* block, size_t bytes), block, bytes)
FREE_SIZED(free_aligned_sized, (void* block, size_t alignment, size_t bytes), block, alignment,
           bytes)

LEAKLINE_EXPORT int posix_memalign(void** block, size_t alignment, size_t bytes) noexcept {
  const int error = REAL(posix_memalign)(block, alignment, bytes);
  maybe_recorded(error == 0 ? *block : nullptr, bytes, arch::caller());
  return error;
}

LEAKLINE_EXPORT void* aligned_alloc(size_t alignment, size_t bytes) noexcept {
  return maybe_recorded(REAL(aligned_alloc)(alignment, bytes), bytes, arch::caller());
}

LEAKLINE_EXPORT void* memalign(size_t alignment, size_t bytes) noexcept {
  return maybe_recorded(REAL(memalign)(alignment, bytes), bytes, arch::caller());
}

LEAKLINE_EXPORT void* valloc(size_t bytes) noexcept {
  return maybe_recorded(REAL(valloc)(bytes), bytes, arch::caller());
}

LEAKLINE_EXPORT void* pvalloc(size_t bytes) noexcept {
  return maybe_recorded(REAL(pvalloc)(bytes), bytes, arch::caller());
}

LEAKLINE_EXPORT void* sbrk(intptr_t bytes) noexcept {
  if (bytes > 0 && is_tracing() && !loader::landmarks.allocator.contains(arch::caller().pc))
    moved_break = true;
  return REAL(sbrk)(bytes);
}

bool heap::program_moved_break() { return moved_break; }

LEAKLINE_EXPORT void* reallocarray(void* old, size_t count, size_t size) noexcept {
  auto* real = REAL(reallocarray);
  size_t bytes = 0;
  if (!bypasses_malloc(real) || __builtin_mul_overflow(count, size, &bytes))
    return real(old, count, size);
  return move_record(old, bytes, arch::caller(), [&] { return real(old, count, size); });
}

namespace {

template <class Function, class... Arguments>
[[gnu::noinline]] char* recorded_copy(Function* real, Arguments... arguments) {
  char* copy = real(arguments...);
  if (copy != nullptr) maybe_recorded(copy, std::strlen(copy) + 1, arch::caller());
  return copy;
}

}  // namespace

LEAKLINE_EXPORT char* strdup(const char* text) noexcept {
  auto* real = REAL(strdup);
  return bypasses_malloc(real) ? recorded_copy(real, text) : real(text);
}

LEAKLINE_EXPORT char* strndup(const char* text, size_t most) noexcept {
  auto* real = REAL(strndup);
  return bypasses_malloc(real) ? recorded_copy(real, text, most) : real(text, most);
}

}  // namespace leakline
