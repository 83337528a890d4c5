// Threads allocate and fork without pause, until stdin ends. One block is held throughout, and each
// thread holds at most one more.
#include <pthread.h>
#include <stdatomic.h>

#include "support.h"

static atomic_int stop;
static void* volatile held;

static void* allocate(void* arg) {
  while (!stop) free(keep(malloc(1000)));  // @churn
  return arg;
}

static void* fork_children(void* arg) {
  while (!stop) {
    pid_t pid = fork();
    if (!pid) _exit(keep(malloc(10)) ? 0 : 1);
    MUST(!reap(pid));
    usleep(50000);
  }
  return arg;
}

int main(void) {
  held = malloc(4321);  // @held
  pthread_t threads[3];
  for (int i = 0; i < 3; i++) pthread_create(&threads[i], 0, i ? allocate : fork_children, 0);

  // With the signal blocked here, it always interrupts one of the busy threads.
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGUSR1);
  pthread_sigmask(SIG_BLOCK, &signals, 0);
  dprintf(1, "ready\n");
  char byte;
  MUST(read(0, &byte, 1) == 0);
  stop = 1;
  for (int i = 0; i < 3; i++) pthread_join(threads[i], 0);
}
