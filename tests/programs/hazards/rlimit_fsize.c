// RLIMIT_FSIZE of 0: a process that writes no file must not get SIGXFSZ, while running or at exit.
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "hazard.h"

static void work(rlim_t limit) {
  struct rlimit r;
  getrlimit(RLIMIT_FSIZE, &r);
  r.rlim_cur = 0;
  setrlimit(RLIMIT_FSIZE, &r);
  churn(30);
  for (int i = 0; i < 1000; i++) keep(malloc(i));
  r.rlim_cur = limit;
  setrlimit(RLIMIT_FSIZE, &r);
}
int main(void) {
  struct rlimit was;
  getrlimit(RLIMIT_FSIZE, &was);
  pid_t pid = fork();
  if (!pid) {
    work(0);
    exit(7);
  }
  work(was.rlim_cur);  // restored, because stdout may be a file
  int st = reap(pid);
  CHECK(st == 7 << 8, "child: status %d (%d = SIGXFSZ)", st, SIGXFSZ);
  finish();
}
