// Leaks from 256 stacks that are hard to tell apart, often enough for a tracer to start guessing.
// Each base-4 digit of a path picks a function, outermost first, and a block's size is 100 plus its
// path. Two of the functions have frames of varying size, which leave stale return addresses
// behind. usage: paths cycle|random|threads ROUNDS
#include <alloca.h>
#include <pthread.h>

#include "scenario.h"

enum { kDigits = 4, kPaths = 256 };
static _Thread_local unsigned seed;
static int rounds;

static void* step_0(unsigned path, int left);
static void* step_1(unsigned path, int left);
static void* step_2(unsigned path, int left);
static void* step_3(unsigned path, int left);

static inline __attribute__((always_inline)) void* descend(unsigned path, int left) {
  static void* (*const steps[])(unsigned, int) = {step_0, step_1, step_2, step_3};
  return keep(left == 0 ? malloc(100 + path) : steps[path >> 2 * (left - 1) & 3](path, left - 1));
}

// Mostly the same, or guessing would not pay and would stop.
static size_t padding(void) {
  const size_t choice = (size_t)rand_r(&seed) % 32;
  return choice < 5 ? 16 + 16 * choice : 48;
}

__attribute__((noipa)) static void* step_0(unsigned path, int left) { return descend(path, left); }
__attribute__((noipa)) static void* step_1(unsigned path, int left) { return descend(path, left); }

__attribute__((noipa)) static void* step_2(unsigned path, int left) {
  keep(alloca(padding()));
  return descend(path, left);
}

// GCC realigns this frame, and stores the caller's stack pointer in it.
__attribute__((noipa)) static void* step_3(unsigned path, int left) {
  _Alignas(64) char aligned[64];
  keep(aligned);
  keep(alloca(padding()));
  return descend(path, left);
}

static void* work(void* first_seed) {
  seed = (unsigned)(size_t)first_seed;
  unsigned order[kPaths];
  for (unsigned path = 0; path < kPaths; path++) order[path] = path;
  for (int round = 0; round < rounds; round++) {
    for (int i = 0; i < kPaths; i++) {
      const int other = is("cycle") ? i : i + rand_r(&seed) % (kPaths - i);
      const unsigned path = order[other];
      order[other] = order[i];
      order[i] = path;
      descend(path, kDigits);
    }
  }
  return NULL;
}

int main(int argc, char** argv) {
  choose_scenario(argc, argv);
  CHECK(argc == 3, "needs the number of rounds");
  rounds = atoi(argv[2]);
  if (!is("threads")) return work(NULL) != NULL;
  // Each thread inherits the stack of the one before, and the tracer's memory of it.
  rounds /= 4;
  for (size_t number = 0; number < 4; number++) {
    pthread_t thread;
    MUST(pthread_create(&thread, NULL, work, (void*)number) == 0);
    MUST(pthread_join(thread, NULL) == 0);
  }
  return 0;
}
