// atfork handlers that allocate and open files, registered both before the tracer's own (from
// .preinit_array) and after them.
#include <pthread.h>

#include "hazard.h"

static void* held;
static int runs;

static void work(void) {
  free(held);
  held = keep(malloc(100));
  churn(2);
  MUST(!close(open("/dev/null", O_RDONLY)));
  runs++;
}

static void add_handlers(void) { pthread_atfork(work, work, work); }
__attribute__((section(".preinit_array"), used)) static void (*run_early)(void) = add_handlers;

int main(void) {
  add_handlers();
  for (int i = 0; i < 10; i++) {
    runs = 0;
    pid_t pid = fork();
    if (!pid) exit(runs);
    int status = reap(pid);
    CHECK(runs == 4 && status == 4 << 8, "%d handlers ran, child's status %d", runs, status);
  }
  finish();
}
