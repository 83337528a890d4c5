// What a daemon does after it starts: chdir, clearenv and, as root, setuid. A child forked after
// the first two still belongs to the same trace.
#include "hazard.h"

enum { kNobody = 65534 };

int main(void) {
  MUST(!chdir("/") && !clearenv());
  churn(30);
  pid_t pid = fork();
  if (!pid) {
    churn(3);
    exit(open("/dev/null", O_RDONLY) < 0 || environ);
  }
  MUST(!reap(pid) && !environ);
  if (geteuid() == 0) MUST(!setgid(kNobody) && !setuid(kNobody));
  churn(40);
  finish();
}
