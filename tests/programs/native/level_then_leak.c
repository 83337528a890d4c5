// Replaces the blocks of a queue for some seconds, so that its memory is level, and may then leak.
// Each block has a stack of its own. Prints the bytes that it has leaked, or else the queue's.
// usage: level_then_leak none|rising|in-holes
// The leak has the size of the queue's blocks. In holes, it does not raise the resident memory.
#include <malloc.h>

#include "support.h"
#include "workloads/clock.h"

enum { kQueued = 16384, kBytes = 4096, kLeaked = 4000, kLate = 1000, kDepth = 14 };

typedef char* Allocate(size_t bytes);

static char* for_queue(size_t bytes) { return keep(malloc(bytes)); }   // @queued
static char* to_keep(size_t bytes) { return keep(calloc(1, bytes)); }  // @leaked

// Each bit of `path` picks one of two return addresses.
__attribute__((noinline)) static char* descend(int depth, long path, Allocate* last, size_t bytes) {
  if (depth == 0) return memset(last(bytes), 1, bytes);
  if (path & 1) return (char*)keep(descend(depth - 1, path >> 1, last, bytes) + 1) - 1;
  return keep(descend(depth - 1, path >> 1, last, bytes));
}

static char* queue[kQueued];
static char* volatile leaked[kLeaked];

__attribute__((noinline)) static void replace_some(int count) {
  static long next = 0;
  for (; count > 0; count--, next = (next + 1) % kQueued) {
    free(queue[next]);
    queue[next] = descend(kDepth, next, for_queue, kBytes);
  }
}

static void step(void) {
  replace_some(128);
  usleep(1000);
}

int main(int argc, char** argv) {
  CHECK(argc == 2, "usage: level_then_leak none|rising|in-holes");
  bool is_in_holes = !strcmp(argv[1], "in-holes");
  int count = !strcmp(argv[1], "none") ? 0 : kLeaked;
  MUST(mallopt(M_TRIM_THRESHOLD, 1 << 30));
  for (int index = 0; is_in_holes && index < count; index++)
    leaked[index] = descend(0, 0, for_queue, kBytes);
  replace_some(kQueued);
  for (int index = 0; is_in_holes && index < count; index++) free(leaked[index]);
  for (double end = seconds_on(CLOCK_MONOTONIC) + 4; seconds_on(CLOCK_MONOTONIC) < end;) step();
  for (int index = 0; index < count; index++, step()) {
    if (index < count - kLate) {
      leaked[index] = descend(kDepth, index, to_keep, kBytes);
    } else {
      leaked[index] = descend(kDepth, index, to_keep, kBytes);  // @late
      keep(NULL);
    }
  }
  printf("%d\n", (count == 0 ? kQueued : count) * kBytes);
}
