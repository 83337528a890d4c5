// usage: embedder LIBPYTHON STEP...
// Each step is load, start, stop, unload, leak, leak_mappings or Python code.
#include <dlfcn.h>
#include <sys/mman.h>

#include "support.h"

static void* volatile kept[150];

static void leak(void) {
  for (size_t step = 0; step < sizeof kept / sizeof *kept; step++) {
    kept[step] = malloc(200000);  // @leak
    usleep(10000);
  }
}

// They are made just as pymalloc makes its arenas.
static void leak_mappings(void) {
  for (int step = 0; step < 80; step++) {
    keep(mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    usleep(20000);
  }
}

int main(int argc, char** argv) {
  void* python = NULL;
  for (int index = 2; index < argc; index++) {
    const char* step = argv[index];
    if (!strcmp(step, "load")) {
      python = dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL);
      CHECK(python, "%s", dlerror());
    } else if (!strcmp(step, "start") || !strcmp(step, "stop")) {
      ((void (*)(void))dlsym(python, step[2] == 'a' ? "Py_Initialize" : "Py_Finalize"))();
    } else if (!strcmp(step, "unload")) {
      MUST(dlclose(python) == 0);
    } else if (!strcmp(step, "leak")) {
      leak();
    } else if (!strcmp(step, "leak_mappings")) {
      leak_mappings();
    } else {
      MUST(((int (*)(const char*))dlsym(python, "PyRun_SimpleString"))(step) == 0);
    }
  }
}
