// Reaches libc through the dynamic loader. Link with -rdynamic.
// usage: loader SCENARIO [PLUGIN [SECOND_PLUGIN]]
#include <dlfcn.h>

#include "scenario.h"

int whose(void) { return 1; }

static void* load(const char* path, int flags) {
  void* library = dlopen(path, flags);
  CHECK(library, "dlopen: %s", dlerror());
  return library;
}

static void* leak_in(void* plugin) { return ((void* (*)(void))dlsym(plugin, "plugin_leak"))(); }
static int call(void* plugin, const char* name) { return ((int (*)(void))dlsym(plugin, name))(); }

static void through_handle(bool versioned) {
  void* libc = load("libc.so.6", RTLD_NOW);
  void* (*allocate)(size_t) = dlsym(libc, "malloc");
  if (versioned) allocate = dlvsym(libc, "malloc", "GLIBC_2.2.5");
  void (*release)(void*) = dlsym(libc, "free");
  int (*open_file)(const char*, int, ...) = dlsym(libc, "open");
  keep(allocate(777));                          // @handle_block
  MUST(open_file("/dev/null", O_RDONLY) >= 0);  // @handle_fd
  release(malloc(888));                         // @released
  MUST(dlsym(libc, "getpid") == getpid && !dlsym(libc, "no_such_symbol") && dlerror());
}

static void through_plugin(const char* path, int flags) {
  void* plugin = load(path, flags);
  leak_in(plugin);
  MUST(call(plugin, "plugin_open"));
  void (*release)(void*) = dlsym(plugin, "plugin_free");
  release(malloc(888));  // @released_in_plugin
  MUST(call(plugin, "ask_whose") == (flags & RTLD_DEEPBIND ? 2 : 1));
  // RTLD_NEXT starts after its caller: a hook that became the caller would find the plugin's.
  void* (*next_symbol)(const char*) = dlsym(plugin, "next_symbol");
  MUST(next_symbol("getpid") == getpid && !next_symbol("plugin_leak"));
}

int main(int argc, char** argv) {
  choose_scenario(argc, argv);
  if (is("dlsym")) through_handle(false);
  if (is("dlvsym")) through_handle(true);
  if (is("plain")) through_plugin(argv[2], RTLD_NOW);
  if (is("deepbind")) through_plugin(argv[2], RTLD_NOW | RTLD_DEEPBIND);
  if (is("deepbind_lazy")) through_plugin(argv[2], RTLD_LAZY | RTLD_DEEPBIND);
  // The loader puts the second plugin where the first one was.
  const int leaks = is("dlclose") ? 1 : is("dlclose_hot") ? 20000 : 0;
  for (int i = 2; leaks > 0 && i < argc; i++) {
    void* plugin = load(argv[i], RTLD_NOW);
    for (int leak = 0; leak < leaks; leak++) leak_in(plugin);
    MUST(!dlclose(plugin));
  }
}
