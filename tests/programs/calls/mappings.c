// Maps 16 pages and then reshapes them. Releasing unmaps whatever is left.
#include <sys/mman.h>

#include "scenario.h"

static const size_t kPage = 4096;
enum { kAnonymous = MAP_PRIVATE | MAP_ANONYMOUS, kMove = MREMAP_MAYMOVE | MREMAP_FIXED };

static char* map_over(char* address, size_t pages) {
  return mmap(address, pages * kPage, PROT_READ, kAnonymous | MAP_FIXED, -1, 0);  // @over
}

static char* acquire(void) {
  int file = open("data.bin", O_RDWR | O_CREAT, 0600);
  if (is("mmap64")) return mmap64(0, 16 * kPage, PROT_READ, kAnonymous, -1, 0);
  if (is("partial_page")) return mmap(0, 15 * kPage + 1, PROT_READ, kAnonymous, -1, 0);
  if (is("file")) return mmap(0, 16 * kPage, PROT_READ, MAP_SHARED, file, 0);
  if (is("reserved")) return mmap(0, 16 * kPage, PROT_NONE, kAnonymous, -1, 0);
  return mmap(0, 16 * kPage, PROT_READ, kAnonymous, -1, 0);  // @mmap
}

int main(int argc, char** argv) {
  choose_scenario(argc, argv);
  char* base = acquire();
  char* middle = base + 8 * kPage;
  size_t size = 16 * kPage;
  MUST(base != MAP_FAILED);
  if (is("unmap_head")) MUST(!munmap(base, 4 * kPage));
  if (is("unmap_tail")) MUST(!munmap(middle, 8 * kPage));
  if (is("unmap_middle")) MUST(!munmap(middle, 2 * kPage));
  if (is("unmap_twice")) MUST(!munmap(middle, 2 * kPage) && !munmap(middle, 3 * kPage));
  if (is("unmap_across")) MUST(!munmap(map_over(middle, 8) - 2 * kPage, 5 * kPage));
  if (is("unmap_fails")) MUST(munmap(base + 1, kPage) && mremap(base, size, 0, 0) == MAP_FAILED);
  if (is("fixed_over_part")) MUST(map_over(middle, 2) == middle);
  if (is("fixed_over_all")) MUST(map_over(base, 16) == base);
  if (is("mremap_grow")) base = mremap(base, 16 * kPage, size = 64 * kPage, MREMAP_MAYMOVE);
  if (is("mremap_shrink")) base = mremap(base, 16 * kPage, size = 4 * kPage, 0);
  if (is("mremap_part")) MUST(mremap(base, 2 * kPage, 2 * kPage, kMove, middle) == middle);
  MUST(base != MAP_FAILED);
  if (releasing()) MUST(!munmap(base, size));
}
