// Unwinder mix-up: a plain C program (not linked to libgcc_s) cancels a thread blocked in fgets.
// libc's cleanup must unlock the stream, which breaks if another library supplies _Unwind_*.
#include <pthread.h>

#include "hazard.h"

static FILE* in;
static void* run(void* arg) {
  char line[16];
  return fgets(line, sizeof line, in) ? arg : 0;
}
int main(void) {
  int p[2];
  pthread_t t;
  void* r;
  CHECK(!pipe(p) && (in = fdopen(p[0], "r")), "setup: %m");
  pthread_create(&t, 0, run, 0);
  usleep(50000);
  pthread_cancel(t);
  pthread_join(t, &r);
  CHECK(r == PTHREAD_CANCELED, "thread was not cancelled");
  CHECK(!ftrylockfile(in), "cleanup was skipped: the stream is still locked by the dead thread");
  funlockfile(in);
  finish();
}
