// One thread churns the heap while another forks short children, 20 a second. After each period it
// prints: seconds so far, resident bytes, CPU ns per malloc and free, CPU us per child.
// usage: soak PERIODS SECONDS_PER_PERIOD
#include <pthread.h>
#include <stdatomic.h>

#include "clock.h"
#include "support.h"

enum { kLive = 4096 };
static atomic_long pairs;
static atomic_bool stop;

static void* allocate(void* unused) {
  static void* window[kLive];
  for (unsigned long state = 1; !stop; pairs += kLive) {
    for (int slot = 0; slot < kLive; slot++) {
      state = state * 6364136223846793005ul + 1442695040888963407ul;
      free(window[slot]);
      window[slot] = keep(malloc(16 + (state >> 54)));
    }
  }
  return unused;
}

// Returns the CPU seconds that the child took.
static double run_child(void) {
  pid_t pid = fork();
  if (!pid) {
    free(keep(malloc(100)));
    _exit(0);
  }
  siginfo_t ending;
  clockid_t clock;
  MUST(pid > 0 && !waitid(P_PID, pid, &ending, WEXITED | WNOWAIT) && ending.si_status == 0);
  MUST(!clock_getcpuclockid(pid, &clock));
  double seconds = seconds_on(clock);
  MUST(waitpid(pid, 0, 0) == pid);
  return seconds;
}

static long resident_bytes(void) {
  char text[128] = "";
  int fd = open("/proc/self/statm", O_RDONLY);
  MUST(fd >= 0 && read(fd, text, sizeof text - 1) > 0 && !close(fd));
  return atol(strchr(text, ' ')) * getpagesize();
}

int main(int argc, char** argv) {
  CHECK(argc == 3, "usage: soak PERIODS SECONDS_PER_PERIOD");
  pthread_t thread;
  clockid_t thread_clock;
  MUST(!pthread_create(&thread, 0, allocate, 0) && !pthread_getcpuclockid(thread, &thread_clock));
  double start = seconds_on(CLOCK_MONOTONIC);
  for (int period = 1; period <= atoi(argv[1]); period++) {
    double churning = -seconds_on(thread_clock);
    double forking = -seconds_on(CLOCK_THREAD_CPUTIME_ID);
    int children = 0;
    pairs = 0;
    do {
      forking += run_child();
      children++;
      usleep(50000);
    } while (seconds_on(CLOCK_MONOTONIC) < start + period * atof(argv[2]));
    churning += seconds_on(thread_clock);
    forking += seconds_on(CLOCK_THREAD_CPUTIME_ID);
    dprintf(1, "%.1f %ld %.1f %.0f\n", seconds_on(CLOCK_MONOTONIC) - start, resident_bytes(),
            churning * 1e9 / (double)pairs, forking * 1e6 / children);
  }
  stop = true;
  pthread_join(thread, 0);
}
