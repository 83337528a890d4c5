// A forked child stores pointers to its blocks in each sort of memory that it has inherited, and
// loses one block of 64 bytes.
#include <sys/mman.h>

#include "support.h"

enum { kBytes = 64 << 20, kWords = kBytes / sizeof(void*) };

static void* volatile global[4096];

static void* volatile* map(int flags, int file) {
  return mmap(0, kBytes, PROT_READ | PROT_WRITE, flags, file, 0);
}

int main(int argc, char** argv) {
  (void)argv;
  const int file = open(".", O_TMPFILE | O_RDWR, 0600);
  MUST(ftruncate(file, kBytes) == 0);
  static void* volatile* places[5];
  places[0] = malloc(kBytes);
  places[1] = map(MAP_PRIVATE | MAP_ANONYMOUS, -1);
  places[2] = map(MAP_PRIVATE | MAP_ANONYMOUS, -1);
  places[3] = map(MAP_PRIVATE, file);
  places[4] = map(MAP_SHARED | MAP_ANONYMOUS, -1);
  memset((void*)places[0], 1, kBytes);
  memset((void*)places[1], 1, kBytes);

  const pid_t child = fork();
  if (child != 0) return reap(child);
  for (int i = 0; i < 5; i++) places[i][kWords / 2] = malloc(1024 << i);
  global[2000] = malloc(128);
  keep(malloc(64));
  scrub_stack();
  // With an argument, it then shares those pages with a child of its own, which outlives it.
  int ends[2];
  MUST(pipe(ends) == 0);
  if (argc > 1 && fork() == 0) _exit(close(ends[1]) + (int)read(ends[0], ends, 1));
}
