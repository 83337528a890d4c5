// malloc, free, mmap, dup, pipe and socket are not cancellation points: a thread with a cancel
// pending must get through them all, and the process must be able to allocate afterwards.
#include <pthread.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "hazard.h"

static const char* volatile stage;
static void* run(void* arg) {
  int p[2];
  pthread_cancel(pthread_self());
  stage = "malloc/free";
  churn(30);
  stage = "mmap";
  munmap(mmap(0, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
  stage = "dup/pipe/socket";
  if (dup(1) < 0 || pipe(p) || socket(AF_UNIX, SOCK_STREAM, 0) < 0) return arg;
  stage = 0;
  pthread_testcancel();
  return arg;
}
int main(void) {
  pthread_t t;
  void* r;
  pthread_create(&t, 0, run, 0);
  pthread_join(t, &r);
  CHECK(!stage, "thread was cancelled inside %s", stage);
  CHECK(r == PTHREAD_CANCELED, "the pending cancel was lost");
  churn(3);
  finish();
}
