// Bootstrap: heap, mapping and descriptor calls made before any library constructor has run must
// work, and their blocks must be ordinary blocks for realloc/free later.
#include <fcntl.h>
#include <malloc.h>
#include <sys/mman.h>

#include "hazard.h"

static char *small, *big, *aligned, *map;
static int fd;
static void early(void) {
  small = keep(calloc(1, 40));
  big = keep(malloc(3 << 20));
  aligned = keep(memalign(4096, 100));
  map = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  fd = open("/dev/null", O_RDONLY);
  if (small) strcpy(small, "early");
}
__attribute__((section(".preinit_array"), used)) static void (*run_early)(void) = early;

int main(void) {
  CHECK(small && big && aligned && map != MAP_FAILED && fd >= 0,
        "early call failed: %p %p %p %p %d", small, big, aligned, map, fd);
  CHECK((size_t)aligned % 4096 == 0, "early memalign is misaligned");
  CHECK(malloc_usable_size(small) >= 40, "early block has no usable size");
  memset(big, 1, 3 << 20);
  small = realloc(small, 1 << 20);
  CHECK(small && !strcmp(small, "early"), "realloc lost the early block's bytes");
  free(small);
  free(big);
  free(aligned);
  CHECK(!munmap(map, 4096) && !close(fd), "early resources could not be released: %m");
  finish();
}
