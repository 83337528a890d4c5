// Starts one child by one call, lets it end, and waits for it by another.
#include <spawn.h>
#include <sys/resource.h>

#include "scenario.h"

int main(int argc, char** argv) {
  choose_scenario(argc, argv);
  char* words[] = {"true", 0};
  if (is("system")) return system("true");
  if (released_by("ignoring")) signal(SIGCHLD, SIG_IGN);
  pid_t pid = -1;
  if (is("fork")) pid = fork();
  if (is("vfork")) pid = vfork();
  if (is("posix_spawn")) posix_spawn(&pid, "/bin/true", 0, 0, words, environ);
  if (is("posix_spawnp")) posix_spawnp(&pid, "true", 0, 0, words, environ);
  if (!pid) _exit(0);
  MUST(pid > 0);

  // WNOWAIT leaves the child a zombie, so this is no release.
  siginfo_t info;
  MUST(!waitid(P_PID, pid, &info, WEXITED | WNOWAIT) || released_by("ignoring"));
  if (released_by("wait")) MUST(wait(0) == pid);
  if (released_by("waitpid")) MUST(waitpid(-1, 0, WNOHANG) == pid);
  if (released_by("wait3")) MUST(wait3(0, 0, 0) == pid);
  if (released_by("wait4")) MUST(wait4(pid, 0, 0, 0) == pid);
  if (released_by("waitid")) MUST(!waitid(P_ALL, 0, &info, WEXITED));
}
