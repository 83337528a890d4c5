// Coroutines allocate on small stacks between guard pages. Each stack is unmapped after use, so
// nothing may remember its bounds.
#include <sys/mman.h>
#include <ucontext.h>

#include "hazard.h"

enum { kPage = 4096, kStack = 6 * kPage };
static ucontext_t scheduler, coroutine;
static int rounds;

static void run(void) {
  churn(1);
  swapcontext(&coroutine, &scheduler);
  MUST(open("/dev/null", O_RDONLY) >= 0);
  rounds++;
}

static void run_on_new_stack(void) {
  char* area = mmap(0, kStack + 2 * kPage, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  MUST(!mprotect(area + kPage, kStack, PROT_READ | PROT_WRITE) && !getcontext(&coroutine));
  coroutine.uc_stack = (stack_t){.ss_sp = area + kPage, .ss_size = kStack};
  coroutine.uc_link = &scheduler;
  makecontext(&coroutine, run, 0);
  swapcontext(&scheduler, &coroutine);
  churn(1);
  swapcontext(&scheduler, &coroutine);
  munmap(area, kStack + 2 * kPage);
}

int main(void) {
  for (int i = 0; i < 30; i++) run_on_new_stack();
  MUST(rounds == 30);
  finish();
}
