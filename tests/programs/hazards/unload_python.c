// An embedder starts Python, stops it and unloads it, over and over, while another thread
// allocates.
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>

#include "hazard.h"

static atomic_bool done;

static void* allocate(void* unused) {
  while (!done) churn(0);
  return unused;
}

int main(void) {
  pthread_t thread;
  MUST(pthread_create(&thread, NULL, allocate, NULL) == 0);
  for (int round = 0; round < 5; round++) {
    void* python = dlopen("libpython3.11.so.1.0", RTLD_NOW | RTLD_GLOBAL);
    CHECK(python, "%s", dlerror());
    ((void (*)(void))dlsym(python, "Py_Initialize"))();
    ((void (*)(void))dlsym(python, "Py_Finalize"))();
    MUST(dlclose(python) == 0);
    CHECK(!dlopen("libpython3.11.so.1.0", RTLD_NOW | RTLD_NOLOAD), "Python is still loaded");
    churn(1);
  }
  done = true;
  pthread_join(thread, NULL);
  finish();
}
