// A library that leaks a block in each call. Its thread frees the first call's scratch space, which
// is larger, only after that call has returned.
#include <pthread.h>
#include <stdlib.h>
#include <time.h>

static void* volatile kept;
static pthread_t cleaner;
static int calls;

static double seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void* clean_up(void* scratch) {
  const double end = seconds() + 0.1;
  while (seconds() < end) {
  }
  free(scratch);
  return NULL;
}

void fetch(void) {
  if (++calls == 1) pthread_create(&cleaner, NULL, clean_up, malloc(1000000));
  if (calls == 2) pthread_join(cleaner, NULL);
  kept = malloc(100000);
}
