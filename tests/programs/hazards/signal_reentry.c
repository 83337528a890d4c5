// Re-entry: open/dup/pipe/socket/close are async-signal-safe, so a handler may call them after
// interrupting malloc or those same calls.
#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/time.h>

#include "hazard.h"

static volatile sig_atomic_t runs, bad;
static void use_fds(void) {
  int p[2], fd = open("/dev/null", O_RDONLY);
  if (close(dup(fd)) || close(fd) || pipe(p) || close(p[0]) || close(p[1]) ||
      close(socket(AF_UNIX, SOCK_DGRAM, 0)))
    bad = 1;
}
static void arm(void) { setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 100}}, 0); }
static void handler(int s) {
  int e = errno;
  use_fds();
  if (++runs < 1500) arm();
  errno = e;
}
int main(void) {
  signal(SIGALRM, handler);
  arm();
  while (runs < 1500) {
    churn(1);
    use_fds();
  }
  CHECK(!bad, "a descriptor call failed");
  finish();
}
