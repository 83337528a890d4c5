// dup2 over every descriptor from 3 up. Nobody else may read, write or close those numbers after.
#include <sys/stat.h>

#include "hazard.h"

enum { kEnd = 1000 };

int main(void) {
  churn(3);
  int file = open("/tmp", O_TMPFILE | O_RDWR, 0600);
  MUST(pwrite(file, "0123456789", 10, 0) == 10);
  for (int fd = 3; fd < kEnd; fd++) MUST(dup2(file, fd) == fd);
  churn(30);
  for (int fd = 3; fd < kEnd; fd++) {
    struct stat info;
    CHECK(!fstat(fd, &info) && info.st_size == 10, "fd %d was closed or written", fd);
    CHECK(lseek(fd, 0, SEEK_CUR) == 0, "fd %d was read", fd);
    MUST(!close(fd));
  }
  finish();
}
