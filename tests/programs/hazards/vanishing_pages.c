// While the program exits, another process keeps cutting short a file that it has mapped, and a
// thread that takes no signals keeps unmapping memory. Its own fault handler must stay unused.
#include <pthread.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "hazard.h"

enum { kBytes = 16 << 20 };

static void on_fault(int number) { CHECK(false, "got signal %d", number); }

static void* remap(void* unused) {
  const unsigned long all = ~0UL;
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, NULL, sizeof all);
  for (;;) {
    const long pages = syscall(SYS_mmap, 0, kBytes, PROT_READ | PROT_WRITE,
                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    syscall(SYS_munmap, pages, kBytes);
  }
  return unused;
}

int main(void) {
  signal(SIGSEGV, on_fault);
  signal(SIGBUS, on_fault);
  const int file = memfd_create("shrinking", 0);
  for (int copy = 0; copy < 16; copy++) {
    MUST(ftruncate(file, kBytes) == 0);
    memset(mmap(0, kBytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0), 1, kBytes);
  }
  // A raw fork, so that the tracer does not wait for this child or list it.
  if (syscall(SYS_fork) == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (long bytes = kBytes; bytes > 0; bytes -= 4096) {
      syscall(SYS_ftruncate, file, bytes);
      usleep(300);
    }
    syscall(SYS_exit_group, 0);
  }
  close(file);
  pthread_t thread;
  MUST(pthread_create(&thread, NULL, remap, NULL) == 0);
  finish();
}
