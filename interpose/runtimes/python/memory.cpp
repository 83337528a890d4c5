#include "interpose/runtimes/python/memory.h"

#include "interpose/runtimes/python/code.h"

namespace leakline::python {
namespace {

// PyObjectArenaAllocator.
struct ArenaAllocator {
  void* context;
  void* (*allocate)(void* context, size_t bytes);
  void* release;
};

constinit loader::ElfObject symbols;
constinit ArenaAllocator original{};
LEAKLINE_PER_THREAD bool allocates_arena = false;

// An optimised interpreter inlines its own allocator, so the caller's address would not tell.
void* allocate_arena(void* context, size_t bytes) {
  allocates_arena = true;
  void* arena = original.allocate(context, bytes);
  allocates_arena = false;
  return arena;
}

ArenaAllocator current_allocator() {
  ArenaAllocator allocator{};
  symbols.function<void(ArenaAllocator*)>("PyObject_GetArenaAllocator")(&allocator);
  return allocator;
}

void wrap_allocator() {
  ArenaAllocator wrapped = {original.context, allocate_arena, original.release};
  symbols.function<void(ArenaAllocator*)>("PyObject_SetArenaAllocator")(&wrapped);
}

}  // namespace

void watch_arenas(const loader::ElfObject& python) {
  symbols = python;
  original = current_allocator();
  wrap_allocator();
}

bool is_arena(size_t bytes) {
  // The same allocator also serves the stacks of frames, which have other sizes.
  if (bytes != (layout.minor <= 9 ? 256U << 10 : 1U << 20)) return false;
  if (allocates_arena) return true;
  // From 3.12 an interpreter that starts again puts its own allocator back.
  if (current_allocator().allocate != original.allocate) return false;
  wrap_allocator();
  return true;
}

void bypass_pymalloc() {
  // A free-threaded collector finds objects through its own allocator.
  if (layout.free_threaded) return;
  enum Domain { kRaw, kMemory, kObjects };
  std::array<void*, 5> allocator{};
  symbols.function<void(Domain, void*)>("PyMem_GetAllocator")(kRaw, allocator.data());
  for (const Domain domain : {kMemory, kObjects}) {
    symbols.function<void(Domain, void*)>("PyMem_SetAllocator")(domain, allocator.data());
  }
}

uintptr_t int_with_type_at(uintptr_t word, Span memory) {
  constexpr int kDigitBits = 30;
  constexpr size_t kWord = sizeof word;
  if (!memory.contains(word - layout.object_type) || !memory.contains(word + 2 * kWord + 3))
    return 0;
  // The allocator's link replaces a dead object's count of references. A free-threaded build has
  // two counts, which are left at zero.
  const uintptr_t references = layout.free_threaded
                                   ? peek<uint32_t>(word - 12) + (peek(word - kWord) >> 2)
                                   : peek(word - kWord);
  if (references == 0 || references > 1U << 20) return 0;
  const uintptr_t digits = peek(word + kWord) >> (layout.minor >= 12 ? 3 : 0);
  const uintptr_t low = peek<uint32_t>(word + 2 * kWord);
  if (digits == 1) return low;
  if (digits != 2 || !memory.contains(word + 3 * kWord - 1)) return 0;
  return uintptr_t{peek<uint32_t>(word + 2 * kWord + 4)} << kDigitBits | low;
}

}  // namespace leakline::python
