// A library for the tests to dlopen. Building it with -DSECOND gives a different library with the
// same layout.
#include <dlfcn.h>
#include <pthread.h>

#include "support.h"

namespace {

struct SetOnUnwind {
  int* flag;
  ~SetOnUnwind() { *flag = 1; }
};

}  // namespace

extern "C" {

void* plugin_leak() {
#ifdef SECOND
  return keep(malloc(2222));  // @second
#else
  return keep(malloc(1111));  // @first
#endif
}

int plugin_open() {
  return open("/dev/null", O_RDONLY) >= 0;  // @open
}

void plugin_free(void* block) { free(block); }

// The program defines this too. RTLD_DEEPBIND decides which one the plugin calls.
int whose() { return 2; }
int ask_whose() { return whose(); }

void* next_symbol(const char* name) { return keep(dlsym(RTLD_NEXT, name)); }

int count_in_tls() {
  thread_local int counters[64];
  return ++counters[63];
}

void* exit_thread(void* flag) {
  SetOnUnwind guard{static_cast<int*>(flag)};
  pthread_exit(nullptr);
}
}
