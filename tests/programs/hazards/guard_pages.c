// Pages that /proc shows as readable and that fault all the same: guard regions, which glibc 2.42
// puts under each thread's stack, and pages under a protection key. Some lie inside heap blocks.
#include <sys/mman.h>

#include "hazard.h"

enum { kGuardInstall = 102, kPage = 4096 };
static char* volatile kept[3];

// Where the kernel or the processor lacks one of these, that page simply stays readable.
static char* with_traps(char* pages, size_t bytes) {
  memset(pages, 1, bytes);
  madvise(pages, kPage, kGuardInstall);
  const int key = pkey_alloc(0, PKEY_DISABLE_ACCESS);
  if (key >= 0) MUST(pkey_mprotect(pages + 2 * kPage, kPage, PROT_READ | PROT_WRITE, key) == 0);
  // This block is reachable only from behind the traps.
  *(void**)(pages + 3 * kPage) = malloc(77);
  return pages;
}

int main(void) {
  const size_t kAligned = (size_t)64 << 20;
  char* area = mmap(0, 2 * kAligned, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  // A mapping that starts where one of glibc's further heaps might.
  const size_t skipped = kAligned - (size_t)area % kAligned;
  MUST(munmap(area, skipped) == 0);
  kept[0] = with_traps(area + skipped, 16 * kPage);
  kept[1] = with_traps(aligned_alloc(kPage, 4 * kPage), 4 * kPage);
  kept[2] = with_traps(aligned_alloc(kPage, 1024 * kPage), 1024 * kPage);
  finish();
}
