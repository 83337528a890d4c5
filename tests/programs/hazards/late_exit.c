// After exit handlers: stdio's final flush runs after every library destructor. It allocates, frees
// an old block and opens a file, while a detached thread is still allocating.
#include <fcntl.h>
#include <pthread.h>

#include "hazard.h"

static char* old;
static int handlers;
static void handler(void) {
  churn(1);
  handlers++;
}
__attribute__((destructor)) static void destructor(void) { handler(); }
static void* spin(void* arg) {
  for (;;) churn(2);
  return arg;
}
static ssize_t last_flush(void* cookie, const char* buf, size_t n) {
  usleep(30000);
  churn(5);
  old = realloc(old, 1 << 20);
  CHECK(old && !strcmp(old, "old"), "late realloc failed");
  free(old);
  CHECK(!close(open("/dev/null", O_RDONLY)), "late open failed: %m");
  CHECK(handlers == 2, "final flush ran after %d of 2 exit handlers", handlers);
  return write(1, buf, n);
}
int main(void) {
  pthread_t t;
  old = strdup("old");
  atexit(handler);
  pthread_create(&t, 0, spin, 0);
  pthread_detach(t);
  leave_witness();
  fputs("ok\n", fopencookie(0, "w", (cookie_io_functions_t){.write = last_flush}));
}
