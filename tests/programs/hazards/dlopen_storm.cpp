// Loader races: one thread loads, uses and unloads a library while others throw C++
// exceptions and allocate inside dl_iterate_phdr callbacks.
#include <dlfcn.h>
#include <link.h>

#include <atomic>
#include <stdexcept>
#include <string>
#include <thread>

#include "hazard.h"

static std::atomic<bool> stop;
static __attribute__((noinline)) void thrower(int n) {
  std::string s(100 + n, 'x');
  if (!n) throw std::runtime_error(s);
  thrower(n - 1);
}
int main() {
  std::thread a([] {
    do {
      size_t got = 0;
      try {
        thrower(5);
      } catch (const std::runtime_error& e) {
        got = strlen(e.what());
      }
      CHECK(got == 100, "wrong exception payload");
    } while (!stop);
  });
  std::thread b([] {
    while (!stop) {
      dl_iterate_phdr(
          [](dl_phdr_info* i, size_t, void*) {
            free(keep(strdup(i->dlpi_name)));
            return 0;
          },
          nullptr);
      usleep(50);
    }
  });
  for (int i = 0; i < 100; i++) {
    void *h = dlopen("libsqlite3.so.0", RTLD_NOW), *db;
    CHECK(h, "dlopen: %s", dlerror());
    CHECK(!((int (*)(const char*, void**))dlsym(h, "sqlite3_open"))(":memory:", &db),
          "sqlite3_open failed");
    ((int (*)(void*))dlsym(h, "sqlite3_close"))(db);
    dlclose(h);
  }
  stop = true;
  a.join();
  b.join();
  finish();
}
