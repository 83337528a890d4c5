// Joins that many groups, and then touches 100 MiB that no hook saw it acquire.
#include <grp.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "support.h"

int main(int argc, char** argv) {
  static gid_t groups[4000];
  const int count = argc > 1 ? atoi(argv[1]) : 0;
  for (int index = 0; index < count; index++) groups[index] = 1500000000 + index;
  MUST(setgroups(count, groups) == 0);
  char* pages = (char*)syscall(SYS_mmap, 0, 100 << 20, PROT_READ | PROT_WRITE,
                               MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  for (int step = 0; step < 100; step++) {
    memset(pages + (step << 20), 1, 1 << 20);
    close(dup(STDOUT_FILENO));
    usleep(20000);
  }
}
