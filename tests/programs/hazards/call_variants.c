// Optional arguments and aliases: O_TMPFILE's mode, mremap's fifth argument, fcntl's pointer,
// 64-bit offsets, and the *64 and _FORTIFY_SOURCE entry points must all arrive intact.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "hazard.h"

int __open_2(const char*, int), __open64_2(const char*, int), __openat_2(int, const char*, int),
    __openat64_2(int, const char*, int);
#define MODE(call)                                                               \
  do {                                                                           \
    struct stat st = {0};                                                        \
    int f = call;                                                                \
    fstat(f, &st);                                                               \
    CHECK(f >= 0 && (st.st_mode & 0777) == 0641, "%s: fd %d, mode %o", #call, f, \
          st.st_mode & 0777);                                                    \
    close(f);                                                                    \
  } while (0)
int main(void) {
  const int tmp = O_TMPFILE | O_RDWR;
  const off64_t far = 5LL << 30;
  umask(0);
  MODE(open("/tmp", tmp, 0641));
  MODE(open64("/tmp", tmp, 0641));
  MODE(openat(AT_FDCWD, "/tmp", tmp, 0641));
  MODE(openat64(AT_FDCWD, "/tmp", tmp, 0641));
  CHECK(!close(__open_2("/dev/null", 0)) && !close(__open64_2("/dev/null", 0)) &&
            !close(__openat_2(AT_FDCWD, "/dev/null", 0)) &&
            !close(__openat64_2(AT_FDCWD, "/dev/null", 0)) && !fclose(fopen64("/dev/null", "r")),
        "fortified or 64 variant failed: %m");
  int fd = open("/tmp", tmp, 0600);
  struct flock lock = {.l_type = F_WRLCK};
  CHECK(!fcntl(fd, F_GETLK, &lock) && lock.l_type == F_UNLCK &&
            fcntl64(fd, F_DUPFD_CLOEXEC, 100) == 100,
        "fcntl argument lost: %m");
  CHECK(pwrite64(fd, "x", 1, far) == 1, "sparse write: %m");
  char* m = mmap64(0, 4096, PROT_READ, MAP_SHARED, fd, far);
  CHECK(m != MAP_FAILED && *m == 'x', "mmap64 lost the offset");
  char* to = mmap(0, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(mremap(m, 4096, 4096, MREMAP_MAYMOVE | MREMAP_FIXED, to) == to && *to == 'x',
        "mremap lost new_address: %m");
  finish();
}
