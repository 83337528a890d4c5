// Calls such as unshare need a process with one thread. This one has had a second, and calls it in
// forked children, where a tracer's helper thread might linger.
#include <pthread.h>
#include <sched.h>
#include <sys/resource.h>

#include "hazard.h"

static void* nothing(void* unused) { return unused; }

int main(void) {
  pthread_t thread;
  MUST(pthread_create(&thread, NULL, nothing, NULL) == 0);
  pthread_join(thread, NULL);
  while (unshare(CLONE_THREAD) != 0) sched_yield();
  // With the highest descriptor taken, the tracer needs its helper for every file.
  const int highest = 63;
  MUST(setrlimit(RLIMIT_NOFILE, &(struct rlimit){highest + 1, highest + 1}) == 0);
  MUST(dup2(STDOUT_FILENO, highest) == highest);
  for (int child = 0; child < 1500; child++) {
    if (fork() == 0) _exit(unshare(CLONE_THREAD) != 0);
    for (int status = 0; child % 4 == 3 && wait(&status) > 0;)
      CHECK(status == 0, "a child had a second thread");
  }
  close(highest);
  finish();
}
