// Stacked allocators: like jemalloc, this program's own malloc calls open and mmap while holding
// its lock, so those calls must never call back into malloc.
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <sys/mman.h>

#include "hazard.h"

static pthread_mutex_t mu = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
void* malloc(size_t n) {
  if (pthread_mutex_lock(&mu)) {
    static const char m[] = "deadlock: open/mmap called back into malloc\n";
    _exit(write(1, m, sizeof m - 1) ? 1 : 2);
  }
  close(open("/dev/null", O_RDONLY));
  size_t* p = mmap(0, n + 16, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  pthread_mutex_unlock(&mu);
  if (p == MAP_FAILED) return 0;
  *p = n;
  return p + 2;
}
size_t malloc_usable_size(void* p) { return p ? ((size_t*)keep(p))[-2] : 0; }
void free(void* p) {
  if (p) munmap((size_t*)keep(p) - 2, malloc_usable_size(p) + 16);
}
void* calloc(size_t a, size_t b) { return malloc(a * b); }
void* realloc(void* p, size_t n) {
  size_t had = malloc_usable_size(p);
  void* q = malloc(n);
  if (p && q) {
    memcpy(q, p, had < n ? had : n);
    free(p);
  }
  return q;
}
static void* run(void* arg) {
  churn(3);
  return arg;
}
int main(void) {
  pthread_t t;
  pthread_key_t k;
  for (int i = 0; i < 40; i++) pthread_key_create(&k, 0);
  run(0);
  CHECK(!pthread_create(&t, 0, run, 0) && !pthread_join(t, 0), "thread failed");
  finish();
}
