// RLIMIT_AS: with 64 MiB of address space to spare, malloc must hand out at least half of it, then
// return NULL/ENOMEM rather than crash, also on a thread that first allocates at that point.
#include <pthread.h>
#include <sys/resource.h>

#include "hazard.h"

static pthread_barrier_t bar;
static void* run(void* arg) {
  pthread_barrier_wait(&bar);
  free(keep(malloc(100)));
  return arg;
}
int main(void) {
  long pages, n = 0;
  void **list = 0, **p;
  pthread_t t;
  struct rlimit r;
  pthread_barrier_init(&bar, 0, 2);
  pthread_create(&t, 0, run, 0);
  FILE* f = fopen("/proc/self/statm", "r");
  CHECK(f && fscanf(f, "%ld", &pages) == 1, "statm: %m");
  getrlimit(RLIMIT_AS, &r);
  r.rlim_cur = pages * getpagesize() + (64 << 20);
  CHECK(!setrlimit(RLIMIT_AS, &r), "setrlimit: %m");
  while ((p = keep(malloc(1024)))) {
    *p = list;
    list = p;
    n++;
  }
  int e = errno;
  for (int i = 0; i < 20000 && list; i++) {  // keep working with no address space left
    p = *list;
    free(list);
    if ((list = keep(malloc(1024))))
      *list = p;
    else
      list = p;
  }
  pthread_barrier_wait(&bar);
  pthread_join(t, 0);
  while (list) {
    p = *list;
    free(list);
    list = p;
  }
  CHECK(e == ENOMEM, "malloc failed with errno %d", e);
  CHECK(n >= 32 << 10, "only %ld KiB could be allocated", n);
  CHECK(keep(malloc(1024)), "malloc did not recover");
  finish();
}
