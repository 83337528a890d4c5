// Daemon start-up (as in ssh): close every descriptor above 2, three different ways, then open
// files on those numbers. Nobody else may read, write or close them.
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "hazard.h"

int main(void) {
  for (int way = 0; way < 3; way++) {
    int fd[16];
    struct stat st;
    if (way == 0) closefrom(3);
    if (way == 1) syscall(SYS_close_range, 3, ~0U, 0);
    if (way == 2)
      for (int i = 3; i < 4096; i++) close(i);
    for (int i = 0; i < 16; i++) {
      fd[i] = open("/tmp", O_TMPFILE | O_RDWR, 0600);
      CHECK(pwrite(fd[i], "0123456789", 10, 0) == 10,
            "way %d: fd %d, just opened, is not the file: %m", way, fd[i]);
    }
    churn(30);
    usleep(30000);
    for (int i = 0; i < 16; i++) {
      CHECK(!fstat(fd[i], &st) && S_ISREG(st.st_mode), "way %d: fd %d was closed or replaced", way,
            fd[i]);
      long at = lseek(fd[i], 0, SEEK_CUR);
      CHECK(at == 0 && st.st_size == 10, "way %d: fd %d used by someone else: offset %ld, size %ld",
            way, fd[i], at, (long)st.st_size);
    }
  }
  finish();
}
