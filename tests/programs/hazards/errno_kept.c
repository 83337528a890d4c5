// errno: zero on entry to main, untouched by calls that succeed (on cold threads and new stack
// pages too), and exact after calls that fail.
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "hazard.h"

#define SAME(call)                                        \
  do {                                                    \
    errno = EDOM;                                         \
    call;                                                 \
    int e = errno;                                        \
    CHECK(e == EDOM, "%s changed errno to %d", #call, e); \
  } while (0)
#define FAILS(cond, want)                                                   \
  do {                                                                      \
    errno = 0;                                                              \
    int f = (cond), e = errno;                                              \
    CHECK((f) && e == (want), "%s: errno %d, expected %d", #cond, e, want); \
  } while (0)
static void* run(void* arg) {
  void* p;
  int fd, two[2];
  volatile size_t huge = (size_t)1 << 62;
  SAME(p = keep(malloc(10)));
  SAME(p = keep(realloc(p, 5000)));
  SAME(free(p));
  SAME(churn(20));
  SAME(p = mmap(0, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  SAME(munmap(p, 4096));
  SAME(fd = open("/dev/null", O_RDONLY));
  SAME(close(dup(fd)));
  SAME(close(fd));
  SAME(close(socket(AF_UNIX, SOCK_STREAM, 0)));
  SAME(fd = pipe(two));
  SAME(fclose(fopen("/dev/null", "r")));
  FAILS(!keep(malloc(huge)), ENOMEM);
  FAILS(!keep(calloc(huge, 8)), ENOMEM);
  FAILS(open("/nonexistent", O_RDONLY) < 0, ENOENT);
  FAILS(open(keep(0), O_RDONLY) < 0, EFAULT);
  FAILS(open(keep((void*)8), O_RDONLY) < 0, EFAULT);
  FAILS(pipe(keep((void*)8)) < 0, EFAULT);
  FAILS(close(-1) < 0, EBADF);
  FAILS(close(0x7fffffff) < 0, EBADF);
  FAILS(munmap((void*)1, 1) < 0, EINVAL);
  FAILS(!fopen("/nonexistent", "r"), ENOENT);
  FAILS(shm_open("/leakline-test-absent", O_RDONLY, 0) < 0, ENOENT);
  return arg;
}
int main(void) {
  int at_entry = errno;
  pthread_t t;
  run(0);
  pthread_create(&t, 0, run, 0);
  pthread_join(t, 0);
  CHECK(at_entry == 0, "errno was %d on entry to main", at_entry);
  finish();
}
