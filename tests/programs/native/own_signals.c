// Sends SIGUSR1 within the program, 200 times and in the way that the scenario names.
#include <stdatomic.h>
#include <time.h>

#include "scenario.h"

static atomic_int received;
static void count(int number) { received += number == SIGUSR1; }

static void send_one(void) {
  if (is("kill") || is("no_handler")) kill(getpid(), SIGUSR1);
  if (is("raise") || is("sigwait")) raise(SIGUSR1);
  if (is("timer")) {
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1};
    MUST(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    MUST(timer_settime(timer, 0, &(struct itimerspec){.it_value = {0, 1}}, NULL) == 0);
  }
}

int main(int argc, char** argv) {
  choose_scenario(argc, argv);
  if (!is("no_handler")) signal(SIGUSR1, count);
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, SIGUSR1);
  if (is("sigwait")) sigprocmask(SIG_BLOCK, &only, NULL);
  // The parent and its worker answer each other's signals.
  const pid_t worker = is("worker") ? fork() : -1;
  for (int sent = 1; sent <= 200; sent++) {
    worker > 0 ? (void)kill(worker, SIGUSR1) : send_one();
    int number = 0;
    if (is("sigwait") && sigwait(&only, &number) == 0) count(number);
    while (received < sent && !is("no_handler")) usleep(100);
    if (worker == 0) kill(getppid(), SIGUSR1);
  }
  return worker > 0 ? reap(worker) : 0;
}
