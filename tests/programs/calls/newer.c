// Calls that glibc added after 2.36. They are weak, so that this builds on any.
#include <linux/openat2.h>
#include <pthread.h>
#include <spawn.h>

#include "scenario.h"

typedef int Spawn(int*, const char*, const posix_spawn_file_actions_t*, const posix_spawnattr_t*,
                  char* const*, char* const*);
__attribute__((weak)) Spawn pidfd_spawn, pidfd_spawnp;
__attribute__((weak)) void free_sized(void*, size_t);
__attribute__((weak)) void free_aligned_sized(void*, size_t, size_t);
__attribute__((weak)) int openat2(int, const char*, const struct open_how*, size_t);

static void* nothing(void* unused) { return unused; }

int main(int argc, char** argv) {
  choose_scenario(argc, argv);
  char* arguments[] = {"true", NULL};
  char** environment = released_by("untraced") ? arguments + 1 : environ;
  const struct open_how how = {.flags = O_RDONLY};
  int fd = -1;
  pthread_t thread;
  void* blocks[2] = {malloc(1000), aligned_alloc(64, 6400)};  // @blocks
  if (is("openat2")) MUST(openat2(AT_FDCWD, "/dev/null", &how, sizeof how) >= 0);
  if (is("pidfd_spawn")) MUST(!pidfd_spawn(&fd, "/bin/true", 0, 0, arguments, environment));
  if (is("pidfd_spawnp")) MUST(!pidfd_spawnp(&fd, "true", 0, 0, arguments, environment));
  if (is("thread")) MUST(!pthread_create(&thread, 0, nothing, 0) && !pthread_join(thread, 0));
  siginfo_t ended;
  if (fd >= 0) MUST(!waitid(P_PIDFD, fd, &ended, WEXITED | (releasing() ? 0 : WNOWAIT)));
  free_sized(blocks[0], 1000);
  free_aligned_sized(blocks[1], 64, 6400);
  puts("ok");
}
