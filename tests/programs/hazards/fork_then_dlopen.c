// fork while other threads allocate, map and open without pause. The child inherits whatever lock
// they held, and must still be able to load and use a library.
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "hazard.h"

static atomic_int stop;

static void* spin(void* arg) {
  while (!stop) {
    churn(3);
    close(open("/dev/null", O_RDONLY));
    munmap(mmap(0, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
  }
  return arg;
}

static int use_library(void) {
  void* library = dlopen("libsqlite3.so.0", RTLD_NOW);
  CHECK(library, "dlopen: %s", dlerror());
  int (*open_database)(const char*, void**) = dlsym(library, "sqlite3_open");
  void* database;
  return open_database(":memory:", &database) ? 1 : 7;
}

int main(void) {
  pthread_t threads[3];
  for (int i = 0; i < 3; i++) pthread_create(&threads[i], 0, spin, 0);
  for (int i = 0; i < 20; i++) {
    pid_t pid = fork();
    if (!pid) _exit(use_library());
    int status = reap(pid);
    CHECK(status == 7 << 8, "child %d: status %d (-1 = hung)", i, status);
  }
  stop = 1;
  for (int i = 0; i < 3; i++) pthread_join(threads[i], 0);
  finish();
}
