// Lazy dlsym: a pending dlerror() message must survive the first use of each libc call (any
// successful dlsym in between clears it).
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "hazard.h"

#define ACROSS(call)                                                   \
  do {                                                                 \
    CHECK(!dlopen("/nonexistent/x.so", RTLD_NOW), "dlopen succeeded"); \
    call;                                                              \
    CHECK(dlerror(), "dlerror() message lost across %s", #call);       \
  } while (0)
int main(void) {
  int fd, p[2];
  void* m;
  FILE* f;
  ACROSS(free(keep(aligned_alloc(64, 64))));
  ACROSS(fd = open("/dev/null", O_RDONLY));
  ACROSS(close(dup(fd)));
  ACROSS(CHECK(!pipe(p), "pipe: %m"));
  ACROSS(socket(AF_UNIX, SOCK_STREAM, 0));
  ACROSS(m = mmap(0, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  ACROSS(m = mremap(m, 4096, 8192, MREMAP_MAYMOVE));
  ACROSS(munmap(m, 8192));
  ACROSS(f = fdopen(fd, "r"));
  ACROSS(fclose(f));
  finish();
}
