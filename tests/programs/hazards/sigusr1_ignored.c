// EINTR: a program that ignores SIGUSR1 is never interrupted by it (poll and nanosleep ignore
// SA_RESTART), and the ignore is inherited across exec.
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>
#include <time.h>

#include "hazard.h"

int main(void) {
  signal(SIGUSR1, SIG_IGN);
  pid_t self = getpid(), pid = fork();
  if (!pid) {
    for (int i = 0; i < 20; i++) {
      usleep(10000);
      kill(self, SIGUSR1);
    }
    _exit(0);
  }
  int polled = poll(0, 0, 120), slept = nanosleep(&(struct timespec){0, 120000000}, 0);
  reap(pid);
  CHECK(!polled && !slept, "interrupted by an ignored signal: poll %d, nanosleep %d", polled,
        slept);
  if (!(pid = fork())) {
    execl("/bin/sh", "sh", "-c", "kill -USR1 $$; exit 7", (char*)0);
    _exit(1);
  }
  int st = reap(pid);
  CHECK(st == 7 << 8, "SIG_IGN was not inherited across exec: status %d", st);
  finish();
}
