// Lowest-free-descriptor rule: the first open gets the number that was free at exec, and close(0);
// open() gives 0 every time, even while another thread allocates.
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>

#include "hazard.h"

static int free_at_exec;
static atomic_int stop;
static void early(void) {
  while (fcntl(free_at_exec, F_GETFD) >= 0) free_at_exec++;
}
__attribute__((section(".preinit_array"), used)) static void (*run_early)(void) = early;
static void* spin(void* arg) {
  while (!stop) churn(10);
  return arg;
}
int main(void) {
  pthread_t t;
  churn(1);
  int fd = open("/dev/null", O_RDONLY);
  CHECK(fd == free_at_exec, "first open gave %d, expected %d", fd, free_at_exec);
  pthread_create(&t, 0, spin, 0);
  for (int i = 0; i < 5000; i++) {
    close(0);
    free(keep(malloc(32)));
    fd = open("/dev/null", O_RDONLY);
    CHECK(fd == 0, "round %d: open after close(0) gave %d", i, fd);
  }
  stop = 1;
  pthread_join(t, 0);
  finish();
}
