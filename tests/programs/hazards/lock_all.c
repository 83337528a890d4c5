// mlockall under the usual limit of 8 MiB, without the privilege that lifts it.
#include <linux/capability.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "hazard.h"

enum { kMiB = 1 << 20 };
static char data[16 * 4096];

static bool is_locked(void* address) {
  // The kernel refuses to drop locked pages.
  return madvise((void*)((size_t)address & -4096UL), 4096, MADV_COLD) != 0;
}

int main(void) {
  struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
  struct __user_cap_data_struct rights[2];
  MUST(syscall(SYS_capget, &header, rights) == 0);
  rights[0].effective &= ~(1U << CAP_IPC_LOCK);
  MUST(syscall(SYS_capset, &header, rights) == 0);
  MUST(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){8 * kMiB, 8 * kMiB}) == 0);

  void* large = mmap(0, 8 * kMiB, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(mlockall(MCL_CURRENT) != 0 && errno == ENOMEM, "locked more than the limit");
  MUST(munmap(large, 8 * kMiB) == 0);
  MUST(mlockall(MCL_CURRENT | MCL_FUTURE) == 0);
  churn(40);
  char* block = malloc(3 * kMiB);
  CHECK(block && is_locked(block) && is_locked(data + 4096), "memory is missing or not locked");
  free(block);
  finish();
}
