// RTLD_DEEPBIND: such a library binds straight to libc, so blocks and descriptors are made on one
// side of any interposer and released on the other.
#include <dlfcn.h>
#include <fcntl.h>

#include "hazard.h"

int main(void) {
  void* z = dlopen("libz.so.1", RTLD_NOW | RTLD_DEEPBIND);
  CHECK(z, "dlopen: %s", dlerror());
  void* (*their_malloc)(size_t) = dlsym(z, "malloc");  // the same lookup scope the library uses
  void (*their_free)(void*) = dlsym(z, "free");
  void* (*gzdopen)(int, const char*) = dlsym(z, "gzdopen");
  int (*gzclose)(void*) = dlsym(z, "gzclose");
  for (int i = 0; i < 200; i++) {
    their_free(strdup("made here"));
    char* p = their_malloc(100 + i);
    strcpy(p, "made there");
    p = realloc(p, 5000);
    CHECK(!strcmp(p, "made there"), "realloc lost the bytes");
    free(p);
    int fd = open("/dev/null", O_RDONLY);
    CHECK(!gzclose(gzdopen(fd, "r")) && fcntl(fd, F_GETFD) < 0, "the library could not close fd %d",
          fd);
  }
  finish();
}
