// Allocates under ever new stacks, on three threads, and answers each line of input:
//   round  makes many stacks, of which a few keep their block
//   more   makes one stack on each thread, which starts any sweep that is due
//   free   releases all that was kept
//   die    goes on until it is killed, which it arranges for the middle of a sweep
// A block's size is 100 plus the sum of the steps that lead to it, each times its depth.
#include <dirent.h>
#include <pthread.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/time.h>

#include "support.h"

enum { kThreads = 3, kDepth = 14, kStacks = 10000, kKeptOneIn = 500, kSweepsOffset = 272 };

static void* volatile kept[10000];
static _Atomic int kept_count;
static _Atomic int stack_count;
static pthread_barrier_t turn;
static const volatile uint32_t* sweeps;

typedef void* Step(uint32_t path, size_t depth, size_t bytes);
static Step step_0, step_1, step_2, step_3;

static void* descend(uint32_t path, size_t depth, size_t bytes) {
  static Step* const steps[] = {step_0, step_1, step_2, step_3};
  return depth > kDepth ? malloc(bytes) : steps[path % 4](path / 4, depth, bytes);
}

#define STEP(n)                                                      \
  static void* step_##n(uint32_t path, size_t depth, size_t bytes) { \
    return descend(path, depth + 1, bytes + (n)*depth);              \
  }
STEP(0)
STEP(1)
STEP(2)
STEP(3)

static void make_stacks(unsigned* seed) {
  for (int i = 0; i < stack_count; i++) {
    void* block = descend(rand_r(seed), 1, 100);
    if (i % kKeptOneIn == 1) {
      kept[kept_count++] = block;
    } else {
      free(block);
    }
  }
}

static void* help(void* number) {
  for (unsigned seed = (uintptr_t)number;; pthread_barrier_wait(&turn)) {
    pthread_barrier_wait(&turn);
    make_stacks(&seed);
  }
  return 0;
}

static void die_if_sweeping(int signal_number) {
  (void)signal_number;
  if (*sweeps % 2 == 1) kill(getpid(), SIGKILL);
}

static void watch_own_ledger(void) {
  DIR* folder = opendir(getenv("LEAKLINE_OUT"));
  MUST(folder);
  const struct dirent* entry = readdir(folder);
  while (!strstr(entry->d_name, ".ledger")) entry = readdir(folder);
  const int file = openat(dirfd(folder), entry->d_name, O_RDONLY);
  sweeps = (uint32_t*)mmap(0, 4096, PROT_READ, MAP_SHARED, file, 0) + kSweepsOffset / 4;
  signal(SIGALRM, die_if_sweeping);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, 0);
}

int main(void) {
  pthread_barrier_init(&turn, 0, kThreads);
  pthread_t thread;
  for (uintptr_t i = 1; i < kThreads; i++) MUST(!pthread_create(&thread, 0, help, (void*)i));
  unsigned seed = 0;
  for (char order[16]; read(0, order, sizeof order) > 0; dprintf(1, "%d\n", kept_count)) {
    stack_count = order[0] == 'r' ? kStacks : 1;
    if (order[0] == 'r' || order[0] == 'm') {
      pthread_barrier_wait(&turn);
      make_stacks(&seed);
      pthread_barrier_wait(&turn);
    }
    while (order[0] == 'f' && kept_count > 0) free(kept[--kept_count]);
    if (order[0] == 'd') watch_own_ledger();
    for (; order[0] == 'd'; usleep(50000)) make_stacks(&seed);
  }
}
