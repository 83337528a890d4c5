// A program that starts no thread has one: unshare(CLONE_THREAD), which CLONE_NEWUSER implies,
// fails with EINVAL otherwise. Checked in the parent and in a forked child.
#include <sched.h>
#include <signal.h>
#include <sys/wait.h>

#include "hazard.h"

int main(void) {
  churn(3);
  CHECK(!unshare(CLONE_THREAD), "unshare: %m (extra thread?)");
  pid_t pid = fork();
  if (!pid) {
    churn(3);
    _exit(unshare(CLONE_THREAD) ? 1 : 0);
  }
  CHECK(!reap(pid), "unshare failed in the forked child");
  CHECK(wait(0) < 0 && errno == ECHILD, "there is a child this program did not start");
  finish();
}
