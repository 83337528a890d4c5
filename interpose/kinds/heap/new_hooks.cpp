// operator new and delete, under their mangled names so that our own code cannot use them.
// The C++ library's versions call malloc, which records the block, so these only pass the call on.
// jemalloc, tcmalloc and mimalloc have versions of their own, and those are recorded here.
// An exception passes through with nothing to undo.
#include <cstdlib>

#include "interpose/kinds/heap/heap.h"
#include "interpose/loader/linking.h"

namespace leakline {
namespace {

using Nothrow = const void*;
enum class Alignment : size_t {};

// A library that refers to these weakly gets ours even where the program has no C++ library.
template <class... Rest>
void* plain_new(size_t bytes, Rest... rest) {
  size_t alignment = alignof(max_align_t);
  ((alignment = std::is_same_v<Rest, Alignment> ? (size_t)rest : alignment), ...);
  return aligned_alloc(alignment, round_up(bytes, alignment));
}

template <class... Rest>
[[gnu::noinline]] void* recorded_new(void* (*real)(size_t, Rest...), size_t bytes, Rest... rest) {
  void* block = real(bytes, rest...);
  if (!loader::landmarks.allocator.contains(reinterpret_cast<uintptr_t>(real))) {
    heap::correct_size(block, bytes);
  } else if (!heap::skips(bytes)) {
    heap::record(block, bytes, arch::caller());
  }
  return block;
}

template <class... Rest>
[[gnu::always_inline]] inline void* hook_new(void* (*real)(size_t, Rest...), size_t bytes,
                                             Rest... rest) {
  if (real == nullptr) [[unlikely]]
    return plain_new(bytes, rest...);
  // The C++ library rounds up the size of an empty or an aligned block.
  const bool may_round = bytes == 0 || (std::is_same_v<Rest, Alignment> || ...);
  if (may_round || loader::landmarks.allocator.end != 0) return recorded_new(real, bytes, rest...);
  return real(bytes, rest...);
}

template <class... Rest>
[[gnu::always_inline]] inline void hook_delete(void (*real)(void*, Rest...), void* block,
                                               Rest... rest) {
  if (real == nullptr) [[unlikely]]
    return free(block);
  if (loader::landmarks.allocator.end != 0 && heap::watches_release(block)) heap::release(block);
  real(block, rest...);
}

}  // namespace

#define NEW(name, parameters, ...)                                      \
  LEAKLINE_EXPORT void* name parameters {                               \
    return hook_new(REAL_AS(void* parameters, #name, ""), __VA_ARGS__); \
  }
#define DELETE(name, parameters, ...)                              \
  LEAKLINE_EXPORT void name parameters {                           \
    hook_delete(REAL_AS(void parameters, #name, ""), __VA_ARGS__); \
  }

// `w` and `l` mark the forms for one object, and `a` those for an array.
#define OPERATORS(new_prefix, delete_prefix)                                                  \
  NEW(new_prefix, (size_t n), n)                                                              \
  NEW(new_prefix##RKSt9nothrow_t, (size_t n, Nothrow t), n, t)                                \
  NEW(new_prefix##St11align_val_t, (size_t n, Alignment a), n, a)                             \
  NEW(new_prefix##St11align_val_tRKSt9nothrow_t, (size_t n, Alignment a, Nothrow t), n, a, t) \
  DELETE(delete_prefix, (void* p), p)                                                         \
  DELETE(delete_prefix##m, (void* p, size_t n), p, n)                                         \
  DELETE(delete_prefix##RKSt9nothrow_t, (void* p, Nothrow t), p, t)                           \
  DELETE(delete_prefix##St11align_val_t, (void* p, Alignment a), p, a)                        \
  DELETE(delete_prefix##mSt11align_val_t, (void* p, size_t n, Alignment a), p, n, a)          \
  DELETE(delete_prefix##St11align_val_tRKSt9nothrow_t, (void* p, Alignment a, Nothrow t), p, a, t)

OPERATORS(_Znwm, _ZdlPv)
OPERATORS(_Znam, _ZdaPv)

}  // namespace leakline
