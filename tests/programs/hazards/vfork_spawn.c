// vfork/posix_spawn children share the parent's memory but not its descriptors: their
// close/dup2/failed exec/_exit must leave the parent intact, and vfork must stay a vfork.
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

#include "hazard.h"

static volatile int shared, atfork_runs;
static void on_fork(void) { atfork_runs++; }
int main(void) {
  char *args[] = {"sh", "-c", "printf x >&9", 0}, c;
  int p[2];
  CHECK(!pipe2(p, O_NONBLOCK), "pipe: %m");
  pthread_atfork(on_fork, 0, 0);
  for (volatile int i = 0; i < 20; i++) {
    shared = 0;
    pid_t pid = vfork();
    if (!pid) {
      shared = 1;
      dup2(p[1], 9);
      for (int fd = 3; fd < 64; fd++)
        if (fd != 9) close(fd);
      open("/dev/null", O_RDONLY);
      execv(i & 1 ? "/nonexistent" : "/bin/sh", args);
      _exit(42);
    }
    int st = reap(pid);
    CHECK(st == (i & 1 ? 42 << 8 : 0), "vfork child %d: status %d", i, st);
    CHECK(shared && !atfork_runs, "vfork behaved like fork");
    posix_spawn_file_actions_t fa;
    posix_spawn_file_actions_init(&fa);
    posix_spawn_file_actions_adddup2(&fa, p[1], 9);
    CHECK(posix_spawn(&pid, "/nonexistent", &fa, 0, args, environ) == ENOENT,
          "posix_spawn did not report ENOENT");
    CHECK(!posix_spawn(&pid, "/bin/sh", &fa, 0, args, environ) && !reap(pid),
          "posix_spawn child failed");
    posix_spawn_file_actions_destroy(&fa);
    int n = 0;
    while (read(p[0], &c, 1) == 1) n++;
    CHECK(n == 2 - (i & 1), "round %d: %d bytes in the pipe", i, n);
    churn(2);
  }
  CHECK(!close(p[0]) && !close(p[1]), "parent's close failed: %m");
  finish();
}
