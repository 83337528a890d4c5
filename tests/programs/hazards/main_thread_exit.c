// main leaves through pthread_exit: the process must end, running its exit handlers, when the
// program's last thread returns.
#include <pthread.h>

#include "hazard.h"

static void done(void) { finish(); }
static void* run(void* arg) {
  usleep(50000);
  churn(3);
  return arg;
}
int main(void) {
  pthread_t t;
  atexit(done);
  CHECK(!pthread_create(&t, 0, run, 0), "pthread_create failed");
  pthread_exit(0);
}
