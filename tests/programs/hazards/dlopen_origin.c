// dlopen resolves $ORIGIN (and RUNPATH) from its caller's address: it must mean this program's
// directory, not that of a wrapper. Needs a writable directory for one symlink.
#include <dlfcn.h>
#include <limits.h>
#include <link.h>

#include "hazard.h"

int main(void) {
  char dir[PATH_MAX] = "", link[PATH_MAX + 64], name[64];
  struct link_map* lm;
  void* z = dlopen("libz.so.1", RTLD_NOW);
  CHECK(
      z && !dlinfo(z, RTLD_DI_LINKMAP, &lm) && readlink("/proc/self/exe", dir, sizeof dir - 1) > 0,
      "setup failed");
  *strrchr(dir, '/') = 0;
  snprintf(link, sizeof link, "%s/plugin-%d.so", dir, getpid());
  snprintf(name, sizeof name, "$ORIGIN/plugin-%d.so", getpid());
  CHECK(!symlink(lm->l_name, link), "symlink: %m");
  void* h = dlopen(name, RTLD_NOW);
  unlink(link);
  CHECK(h, "dlopen(%s): %s", name, dlerror());
  finish();
}
