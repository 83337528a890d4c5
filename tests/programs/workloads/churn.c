// Nothing but malloc and free: 256 distinct stacks, about 20 frames deep, 16 to 1039 bytes.
// usage: churn PAIRS_PER_THREAD [THREADS] [LIVE_BLOCKS_PER_THREAD]
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { kDepth = 16, kMaxThreads = 256 };
static long pairs, live = 1024;

static void* descend(int depth, unsigned path, size_t size);

// Two copies of one step, so that each bit of `path` picks a different return address.
#define STEP(name)                                                                  \
  __attribute__((noipa)) static void* name(int depth, unsigned path, size_t size) { \
    void* block = depth == 0 ? malloc(size) : descend(depth - 1, path >> 1, size);  \
    __asm__ volatile("" : : "r"(block) : "memory");                                 \
    return block;                                                                   \
  }
STEP(left)
STEP(right)

static inline __attribute__((always_inline)) void* descend(int depth, unsigned path, size_t size) {
  return (path & 1 ? left : right)(depth, path, size);
}

static void* work(void* seed) {
  uint64_t state = (uintptr_t)seed * 0x9E3779B97F4A7C15ull + 1;
  char** window = calloc(live, sizeof *window);
  for (long i = 0, slot = 0; i < pairs; i++, slot = slot + 1 == live ? 0 : slot + 1) {
    state = state * 6364136223846793005ull + 1442695040888963407ull;
    free(window[slot]);
    window[slot] = descend(kDepth, (i >> 2) & 255, 16 + (state >> 54));
    window[slot][0] = 1;
  }
  for (long slot = 0; slot < live; slot++) free(window[slot]);
  free(window);
  return NULL;
}

int main(int argc, char** argv) {
  int threads = argc > 2 ? atoi(argv[2]) : 1;
  if (argc > 3) live = atol(argv[3]);
  if (argc < 2 || threads < 1 || threads > kMaxThreads || live < 1) {
    fputs("usage: churn PAIRS_PER_THREAD [THREADS] [LIVE_BLOCKS_PER_THREAD]\n", stderr);
    return 2;
  }
  pairs = atol(argv[1]);
  pthread_t ids[kMaxThreads];
  for (long t = 0; t < threads; t++) pthread_create(&ids[t], NULL, work, (void*)t);
  for (int t = 0; t < threads; t++) pthread_join(ids[t], NULL);
  return 0;
}
