// Many dlopened modules with TLS: __tls_get_addr then calls malloc and realloc while the thread's
// module vector is half updated. argv[1] is native/plugin.cpp as a library.
#include <dlfcn.h>
#include <pthread.h>
#include <sys/sendfile.h>

#include "hazard.h"

enum { kModules = 80 };
static int (*counters[kModules])(void);
static pthread_barrier_t loaded;

// The loader takes a second name for one file as the same module, so each needs a real copy.
static void* load_copy(const char* original, int number) {
  char path[64];
  snprintf(path, sizeof path, "./module-%d-%d.so", getpid(), number);
  int from = open(original, O_RDONLY);
  int to = open(path, O_WRONLY | O_CREAT | O_EXCL, 0700);
  MUST(sendfile(to, from, 0, 1 << 30) > 0 && !close(from) && !close(to));
  void* module = dlopen(path, RTLD_NOW);
  CHECK(module, "dlopen: %s", dlerror());
  return module;
}

static void* use_all(void* arg) {
  churn(1);
  pthread_barrier_wait(&loaded);
  for (int round = 1; round <= 2; round++) {
    for (int i = 0; i < kModules; i++) CHECK(counters[i]() == round, "module %d lost its TLS", i);
  }
  return arg;
}

int main(int argc, char** argv) {
  pthread_t thread;
  MUST(argc == 2 && !pthread_barrier_init(&loaded, 0, 2));
  pthread_create(&thread, 0, use_all, 0);
  for (int i = 0; i < kModules; i++) counters[i] = dlsym(load_copy(argv[1], i), "count_in_tls");
  use_all(0);
  pthread_join(thread, 0);
  finish();
}
