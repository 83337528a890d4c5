// A C program calls pthread_exit inside a C++ plugin. The plugin's destructors must run, which
// breaks if the preload brings its own _Unwind_*. argv[1] is native/plugin.cpp as a library.
#include <dlfcn.h>
#include <pthread.h>

#include "hazard.h"

int main(int argc, char** argv) {
  void* plugin = argc == 2 ? dlopen(argv[1], RTLD_NOW) : 0;
  CHECK(plugin, "dlopen: %s", dlerror());
  pthread_t thread;
  int destroyed = 0;
  MUST(!pthread_create(&thread, 0, dlsym(plugin, "exit_thread"), &destroyed));
  MUST(!pthread_join(thread, 0) && destroyed);
  finish();
}
