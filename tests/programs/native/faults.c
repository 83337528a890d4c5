// Leaks one block, brings a fault on the tracer, and then forces its ledger and tables to grow.
// Whatever is on stderr before "done" came from the tracer while the program ran.
#include <ftw.h>
#include <malloc.h>
#include <sys/resource.h>

#include "scenario.h"

enum { kDepth = 17, kBlocksPerStack = 8 };

// Allocates from 2^depth distinct stacks.
static void branch(int depth) {
  if (depth == 0) {
    for (int i = 0; i < kBlocksPerStack; i++) MUST(keep(malloc(16)));
    return;
  }
  branch(depth - 1);
  branch(depth - 1);
}

static void limit(int resource, rlim_t value) {
  struct rlimit limits;
  getrlimit(resource, &limits);
  limits.rlim_cur = value;
  MUST(!setrlimit(resource, &limits));
}

static void fill_disk(const char* path) {
  static char chunk[65536];
  int fd = creat(path, 0600);
  while (write(fd, chunk, sizeof chunk) > 0) continue;
  MUST(errno == ENOSPC && !close(fd));
}

static int remove_entry(const char* path, const struct stat* info, int type, struct FTW* where) {
  (void)info, (void)type, (void)where;
  return remove(path);
}

// malloc keeps enough for the program, but nobody can map any more.
static void exhaust_address_space(void) {
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, 1 << 30);
  free(keep(malloc(64 << 20)));
  limit(RLIMIT_AS, 0);
}

int main(int argc, char** argv) {
  choose_scenario(argc, argv);
  keep(malloc(4321));  // @before
  if (is("file_limit")) limit(RLIMIT_FSIZE, 0);
  if (is("full_disk")) fill_disk(argv[2]);
  if (is("deleted_folder")) MUST(!nftw(argv[2], remove_entry, 8, FTW_DEPTH | FTW_PHYS));
  if (is("no_memory")) exhaust_address_space();
  branch(kDepth);
  MUST(write(2, "done\n", 5) == 5);
}
