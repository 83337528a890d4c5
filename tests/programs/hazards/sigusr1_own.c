// The program's own SIGUSR1 (job requeue, log reopen): it sees no previous handler, its handler
// runs once per signal with the right siginfo, and a blocked signal reaches sigtimedwait.
#include <signal.h>

#include "hazard.h"

static volatile sig_atomic_t runs, value;
static void handler(int s, siginfo_t* si, void* uc) {
  runs++;
  value = si->si_value.sival_int;
}
int main(void) {
  struct sigaction sa = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO}, old;
  sigset_t set;
  sigaction(SIGUSR1, &sa, &old);
  CHECK(old.sa_handler == SIG_DFL, "previous SIGUSR1 disposition is %p, not SIG_DFL",
        (void*)old.sa_handler);
  for (int i = 1; i <= 5; i++) {
    sigqueue(getpid(), SIGUSR1, (union sigval){.sival_int = 100 + i});
    CHECK(runs == i && value == 100 + i, "signal %d: handler ran %d times, value %d", i, runs,
          value);
  }
  sigaction(SIGUSR1, 0, &old);
  CHECK(old.sa_sigaction == handler && !(old.sa_flags & SA_RESTART),
        "sigaction does not read back what was set");
  sigemptyset(&set);
  sigaddset(&set, SIGUSR1);
  sigprocmask(SIG_BLOCK, &set, 0);
  kill(getpid(), SIGUSR1);
  churn(3);
  usleep(30000);
  CHECK(sigtimedwait(&set, 0, &(struct timespec){1, 0}) == SIGUSR1 && runs == 5,
        "a blocked SIGUSR1 was taken by someone else");
  finish();
}
