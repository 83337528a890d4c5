// Starts one thread. It ends before the program does, unless the scenario is "running".
#include <pthread.h>
#include <sys/stat.h>
#include <threads.h>
#include <time.h>

#include "scenario.h"

static void* run(void* arg) {
  if (is("running")) pause();
  if (is("exits")) pthread_exit(arg);
  if (released_by("detach_self")) pthread_detach(pthread_self());
  return arg;
}

static int run_c11(void* arg) { return arg != 0; }

// The folder has one link for each thread, and two of its own.
static void wait_until_alone(void) {
  struct stat tasks;
  while (!stat("/proc/self/task", &tasks) && tasks.st_nlink > 3) usleep(1000);
}

int main(int argc, char** argv) {
  choose_scenario(argc, argv);
  pthread_t thread;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  if (released_by("attribute")) pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  if (is("thrd_create")) {
    MUST(thrd_create(&thread, run_c11, 0) == thrd_success);  // @c11
  } else {
    MUST(!pthread_create(&thread, &attributes, run, 0));  // @posix
  }
  if (!is("running")) wait_until_alone();

  struct timespec far = {.tv_sec = time(0) + 1000};
  if (released_by("join")) MUST(!pthread_join(thread, 0));
  if (released_by("tryjoin")) MUST(pthread_tryjoin_np(thread, 0) == (is("running") ? EBUSY : 0));
  if (released_by("timedjoin")) MUST(!pthread_timedjoin_np(thread, 0, &far));
  if (released_by("clockjoin")) MUST(!pthread_clockjoin_np(thread, 0, CLOCK_REALTIME, &far));
  if (released_by("detach")) MUST(!pthread_detach(thread));
  if (released_by("cancel")) MUST(!pthread_cancel(thread) && !pthread_join(thread, 0));
  if (released_by("thrd_join")) MUST(thrd_join(thread, 0) == thrd_success);
  if (released_by("thrd_detach")) MUST(thrd_detach(thread) == thrd_success);
}
