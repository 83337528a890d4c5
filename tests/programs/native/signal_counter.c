// Prints its pid, and then the number of each signal that it gets, until its input ends.
// The scenario says how it listens. With own_group it first leaves its process group.
#include <poll.h>
#include <pthread.h>
#include <sys/signalfd.h>

#include "scenario.h"

static const int kSignals[] = {SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2, SIGWINCH};
static sigset_t signals;

// Not dprintf, whose buffer an exit on another thread may flush a second time.
static void say(int number) {
  char line[16];
  MUST(write(STDOUT_FILENO, line, (size_t)snprintf(line, sizeof line, "%d\n", number)) > 0);
}

static void* wait_for_signals(void* unused) {
  for (int number = 0; sigwait(&signals, &number) == 0;) say(number);
  return unused;
}

int main(int argc, char** argv) {
  choose_scenario(argc, argv);
  if (is("own_group")) MUST(setpgid(0, 0) == 0);
  const bool blocks = is("signalfd") || is("sigwait");
  for (size_t i = 0; i < sizeof kSignals / sizeof *kSignals; i++) {
    sigaddset(&signals, kSignals[i]);
    if (!blocks && !is("deaf")) signal(kSignals[i], say);
  }
  if (blocks) sigprocmask(SIG_BLOCK, &signals, NULL);
  pthread_t waiter;
  if (is("sigwait")) MUST(pthread_create(&waiter, NULL, wait_for_signals, NULL) == 0);
  struct pollfd sources[] = {{STDIN_FILENO, POLLIN, 0},
                             {is("signalfd") ? signalfd(-1, &signals, 0) : -1, POLLIN, 0}};
  say(getpid());
  while (sources[0].revents == 0) {
    struct signalfd_siginfo info;
    const int ready = poll(sources, 2, -1);
    CHECK(ready > 0 || !is("deaf"), "interrupted");
    if (ready > 0 && sources[1].revents != 0 && read(sources[1].fd, &info, sizeof info) > 0)
      say((int)info.ssi_signo);
  }
}
