// Tiny stacks: a 16 KiB thread can be created (static TLS comes out of it) and can call
// malloc/open/mmap with only 2 KiB left (argv[1] sets another figure).
#include <alloca.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>

#include "hazard.h"

static long headroom = 2048;
static __attribute__((noinline)) void work(void) {
  free(keep(malloc(100)));
  close(open("/dev/null", O_RDONLY));
  munmap(mmap(0, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
}
static char* volatile low;
static void* run(void* arg) {
  while (!low)
    ;
  long left = (char*)__builtin_frame_address(0) - low;
  CHECK(left > 8192, "only %ld bytes of a 16 KiB stack are usable", left);
  keep(alloca(left > headroom ? left - headroom : 1));
  work();
  return keep(arg);
}
int main(int argc, char** argv) {
  pthread_attr_t a;
  pthread_t t;
  size_t size;
  void* base;
  if (argc > 1) headroom = atol(argv[1]);
  work();  // lazy binding needs stack of its own, so do it here
  pthread_attr_init(&a);
  CHECK(!pthread_attr_setstacksize(&a, 16384), "16 KiB stacks are not allowed here");
  int rc = pthread_create(&t, &a, run, 0);
  CHECK(!rc, "pthread_create: %s", strerror(rc));
  pthread_getattr_np(t, &a);
  pthread_attr_getstack(&a, &base, &size);
  low = base;
  pthread_join(t, 0);
  finish();
}
