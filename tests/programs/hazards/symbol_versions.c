// Symbol versions (x86-64): posix_spawn@GLIBC_2.2.5 runs a script with no #! line through sh, the
// current version reports ENOEXEC. One unversioned wrapper cannot be both.
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "hazard.h"

extern __typeof__(posix_spawn) old_posix_spawn;
__asm__(".symver old_posix_spawn, posix_spawn@GLIBC_2.2.5");
int main(void) {
  char path[] = "/tmp/leakline-test-XXXXXX", *args[] = {path, 0};
  pid_t pid;
  int fd = mkstemp(path);
  CHECK(write(fd, "exit 7\n", 7) == 7 && !fchmod(fd, 0700) && !close(fd), "setup: %m");
  int now = posix_spawn(&pid, path, 0, 0, args, environ);
  int old = old_posix_spawn(&pid, path, 0, 0, args, environ), st = old ? 0 : reap(pid);
  unlink(path);
  CHECK(now == ENOEXEC, "current posix_spawn returned %d, expected ENOEXEC", now);
  CHECK(!old && st == 7 << 8, "old posix_spawn returned %d, status %d", old, st);
  finish();
}
