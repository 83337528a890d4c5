// Acquires three blocks by one call, and releases them by another.
#include <malloc.h>

#include <new>

#include "scenario.h"

namespace {

constexpr size_t kSize = 128;
constexpr std::align_val_t kAlign{64};

void* seed(size_t size) {
  return malloc(size);  // @seed
}

void* acquire() {
  static char text[kSize];
  memset(text, 'x', kSize - 1);
  void* block = nullptr;
  if (is("malloc")) return malloc(kSize);
  if (is("malloc_zero")) return malloc(0);
  if (is("malloc_large")) return malloc(64 << 20);
  if (is("calloc")) return calloc(4, kSize / 4);
  if (is("realloc_null")) return realloc(nullptr, kSize);
  if (is("realloc_grow")) return realloc(seed(8), kSize);
  if (is("realloc_shrink")) return realloc(seed(4096), kSize);
  if (is("reallocarray")) return reallocarray(seed(8), 4, kSize / 4);
  if (is("posix_memalign")) return posix_memalign(&block, 64, kSize) ? nullptr : block;
  if (is("aligned_alloc")) return aligned_alloc(64, kSize);
  if (is("memalign")) return memalign(64, kSize);
  if (is("valloc")) return valloc(kSize);
  if (is("pvalloc")) return pvalloc(kSize);
  if (is("strdup")) return strdup(text);
  if (is("new")) return operator new(kSize);
  if (is("new_array")) return operator new[](kSize);
  if (is("new_nothrow")) return operator new(kSize, std::nothrow);
  if (is("new_array_nothrow")) return operator new[](kSize, std::nothrow);
  if (is("new_aligned")) return operator new(kSize, kAlign);
  if (is("new_array_aligned")) return operator new[](kSize, kAlign);
  if (is("new_aligned_nothrow")) return operator new(kSize, kAlign, std::nothrow);
  if (is("new_array_aligned_nothrow")) return operator new[](kSize, kAlign, std::nothrow);
  unknown_scenario();
}

void release(void* block) {
  if (released_by("free")) return free(block);
  if (released_by("realloc_zero")) return free(realloc(block, 0));
  if (released_by("delete")) return operator delete(block);
  if (released_by("delete_sized")) return operator delete(block, kSize);
  if (released_by("delete_nothrow")) return operator delete(block, std::nothrow);
  if (released_by("delete_array")) return operator delete[](block);
  if (released_by("delete_array_sized")) return operator delete[](block, kSize);
  if (released_by("delete_array_nothrow")) return operator delete[](block, std::nothrow);
  if (released_by("delete_aligned")) return operator delete(block, kAlign);
  if (released_by("delete_aligned_sized")) return operator delete(block, kSize, kAlign);
  if (released_by("delete_aligned_nothrow")) return operator delete(block, kAlign, std::nothrow);
  if (released_by("delete_array_aligned")) return operator delete[](block, kAlign);
  if (released_by("delete_array_aligned_sized")) return operator delete[](block, kSize, kAlign);
  if (!released_by("delete_array_aligned_nothrow")) unknown_scenario();
  operator delete[](block, kAlign, std::nothrow);
}

int handler_runs = 0;

// Only the seed may be outstanding afterwards.
void fail_every_way() {
  volatile size_t huge = size_t{1} << 62;
  void* block = seed(kSize);
  MUST(!realloc(block, huge));
  MUST(!malloc(huge) && !calloc(huge, 8) && posix_memalign(&block, 3, 8) == EINVAL);
  MUST(!operator new(huge, std::nothrow));
  std::set_new_handler([] {
    if (++handler_runs == 2) std::set_new_handler(nullptr);
  });
  try {
    keep(operator new(huge));
  } catch (const std::bad_alloc&) {
    handler_runs++;
  }
  MUST(handler_runs == 3);
}

}  // namespace

int main(int argc, char** argv) {
  choose_scenario(argc, argv);
  if (is("failures")) {
    fail_every_way();
    return 0;
  }
  for (int i = 0; i < 3; i++) {
    void* block = acquire();
    MUST(block);
    if (releasing()) release(block);
  }
}
