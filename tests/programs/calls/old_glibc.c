// What the test programs use and an old glibc lacks, written as a program for such a system would.
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define STAND_IN __attribute__((visibility("hidden")))

// Newer headers read this flag.
STAND_IN char __libc_single_threaded = 0;  // NOLINT(bugprone-reserved-identifier)

#ifdef LACKS_closefrom
STAND_IN void closefrom(int lowest) { syscall(SYS_close_range, lowest, ~0U, 0); }
#endif

#ifdef LACKS_close_range
STAND_IN int close_range(unsigned first, unsigned last, int flags) {
  return (int)syscall(SYS_close_range, first, last, flags);
}
#endif

#ifdef LACKS_memfd_create
STAND_IN int memfd_create(const char* name, unsigned flags) {
  return (int)syscall(SYS_memfd_create, name, flags);
}
#endif

#ifdef LACKS_pkey_alloc
STAND_IN int pkey_alloc(unsigned flags, unsigned rights) {
  return (int)syscall(SYS_pkey_alloc, flags, rights);
}
STAND_IN int pkey_mprotect(void* start, size_t length, int protection, int key) {
  return (int)syscall(SYS_pkey_mprotect, start, length, protection, key);
}
#endif

#ifdef LACKS_fcntl64
// The newer headers declare it in another form.
STAND_IN int old_fcntl64(int descriptor, int command, long argument) __asm__("fcntl64");
int old_fcntl64(int descriptor, int command, long argument) {
  return fcntl(descriptor, command, argument);
}
#endif
