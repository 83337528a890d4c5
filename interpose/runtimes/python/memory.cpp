#include "interpose/runtimes/python/memory.h"

#include "interpose/runtimes/python/code.h"

namespace leakline::python {
namespace {

// PyObjectArenaAllocator.
struct ArenaAllocator {
  void* context;
  void* (*allocate)(void* context, size_t bytes);
  void (*release)(void* context, void* arena, size_t bytes);
};

constinit loader::ElfObject symbols;
constinit ArenaAllocator original{};
LEAKLINE_PER_THREAD bool allocates_arena = false;
constinit std::atomic<int> arena_count = 0;
constinit std::atomic<int> most_arenas = 0;
constinit std::atomic<void (*)()> pending_errand = nullptr;

// The same allocator also serves the stacks of frames, which have other sizes.
bool has_size_of_arena(size_t bytes) {
  return bytes == (layout.minor <= 9 ? 256U << 10 : 1U << 20);
}

// Sets a flag for is_arena(). The address that calls mmap cannot identify an arena, since an
// optimised interpreter inlines its own allocator.
void* allocate_arena(void* context, size_t bytes) {
  if (has_size_of_arena(bytes)) arena_count.fetch_add(1, kRelaxed);
  allocates_arena = true;
  void* arena = original.allocate(context, bytes);
  allocates_arena = false;
  return arena;
}

void release_arena(void* context, void* arena, size_t bytes) {
  if (has_size_of_arena(bytes)) arena_count.fetch_sub(1, kRelaxed);
  original.release(context, arena, bytes);
}

ArenaAllocator current_allocator() {
  ArenaAllocator allocator{};
  symbols.function<void(ArenaAllocator*)>("PyObject_GetArenaAllocator")(&allocator);
  return allocator;
}

void wrap_allocator() {
  ArenaAllocator wrapped = {original.context, allocate_arena, release_arena};
  symbols.function<void(ArenaAllocator*)>("PyObject_SetArenaAllocator")(&wrapped);
}

}  // namespace

void watch_arenas(const loader::ElfObject& python) {
  symbols = python;
  original = current_allocator();
  wrap_allocator();
  if (layout.free_threaded) send_errand(sample_small_objects);
}

bool is_arena(size_t bytes) {
  if (!has_size_of_arena(bytes)) return false;
  if (allocates_arena) return true;
  // From 3.12 an interpreter that starts again puts its own allocator back.
  if (current_allocator().allocate != original.allocate) return false;
  wrap_allocator();
  return true;
}

bool arenas_have_grown() {
  const int count = arena_count.load(kRelaxed);
  return count > most_arenas.load(kRelaxed) && most_arenas.exchange(count, kRelaxed) != 0;
}

bool has_made_arenas() { return arena_count.load(kRelaxed) > 0; }

Allocator allocator_of(Domain domain) {
  Allocator allocator{};
  symbols.function<void(Domain, Allocator*)>("PyMem_GetAllocator")(domain, &allocator);
  return allocator;
}

void set_allocator(Domain domain, Allocator allocator) {
  symbols.function<void(Domain, Allocator*)>("PyMem_SetAllocator")(domain, &allocator);
}

void send_errand(void (*errand)()) { pending_errand.store(errand, kRelaxed); }
bool has_errand() { return pending_errand.load(kRelaxed) != nullptr; }

void run_errand() {
  if (symbols.function<int()>("PyGILState_Check")() == 0) return;
  if (auto* errand = pending_errand.exchange(nullptr)) errand();
}

void bypass_pymalloc() {
  // A free-threaded collector finds objects through its own allocator.
  if (layout.free_threaded) return;
  for (const Domain domain : {kMemory, kObjects}) set_allocator(domain, allocator_of(kRaw));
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
