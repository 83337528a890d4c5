// A full descriptor table: the program gets every number up to its limit, and can then still
// allocate, start a thread and fork.
#include <pthread.h>
#include <sys/resource.h>

#include "hazard.h"

enum { kLimit = 64 };

static void* run(void* arg) {
  churn(20);
  return arg;
}

int main(void) {
  struct rlimit limit = {kLimit, kLimit};
  closefrom(3);
  MUST(!setrlimit(RLIMIT_NOFILE, &limit));
  for (int fd = 3; fd < kLimit; fd++) MUST(open("/dev/null", O_RDONLY) == fd);
  MUST(open("/dev/null", O_RDONLY) < 0 && errno == EMFILE);
  churn(30);
  pthread_t thread;
  MUST(!pthread_create(&thread, 0, run, 0) && !pthread_join(thread, 0));
  pid_t pid = fork();
  if (!pid) exit(run(0) ? 1 : 7);
  MUST(reap(pid) == 7 << 8 && !close(kLimit - 1));
  finish();
}
