// Nothing but one pair of system calls, with 64 resources live at a time.
// usage: pairs open|mmap PAIRS
#include <sys/mman.h>

#include "support.h"

enum { kLive = 64, kBytes = 65536 };

static void open_and_close(long pairs) {
  int window[kLive] = {0};
  for (long i = 0; i < pairs + kLive; i++) {
    int* slot = &window[i % kLive];
    if (*slot) close(*slot);
    *slot = i < pairs ? open("/dev/null", O_RDONLY) : 0;
    MUST(*slot >= 0);
  }
}

static void map_and_unmap(long pairs) {
  void* window[kLive] = {0};
  for (long i = 0; i < pairs + kLive; i++) {
    void** slot = &window[i % kLive];
    if (*slot) munmap(*slot, kBytes);
    *slot = i < pairs ? mmap(0, kBytes, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) : 0;
    MUST(*slot != MAP_FAILED);
  }
}

int main(int argc, char** argv) {
  CHECK(argc == 3, "usage: pairs open|mmap PAIRS");
  (strcmp(argv[1], "open") ? map_and_unmap : open_and_close)(atol(argv[2]));
}
