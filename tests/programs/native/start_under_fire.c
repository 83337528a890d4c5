// Starts helpers, in the way that the scenario names, while SIGUSR1 rains on the process group.
#include <spawn.h>

#include "scenario.h"

static int run_helper(void) {
  char* arguments[] = {"true", NULL};
  if (is("system")) return system("/bin/true");
  if (is("popen")) return pclose(popen("exec true", "r"));
  pid_t pid = 0;
  if (is("posix_spawnp")) MUST(posix_spawnp(&pid, "true", NULL, NULL, arguments, environ) == 0);
  if (is("vfork") && (pid = vfork()) == 0) {
    signal(SIGUSR1, SIG_DFL);
    execv("/bin/true", arguments);
  }
  if (is("execv") && (pid = fork()) == 0) execv("/bin/true", arguments);
  if (is("execvp") && (pid = fork()) == 0) execvp("true", arguments);
  return reap(pid);
}

int main(int argc, char** argv) {
  choose_scenario(argc, argv);
  if (is("show_mask")) {
    sigset_t mask = {0};
    struct sigaction action;
    sigprocmask(SIG_BLOCK, NULL, &mask);
    sigaction(SIGUSR1, NULL, &action);
    return printf("%lx %d\n", mask.__val[0], action.sa_handler == SIG_DFL) < 0;
  }
  const pid_t sender = fork();
  if (sender == 0) {
    signal(SIGUSR1, SIG_IGN);
    for (;; usleep(2000)) kill(0, SIGUSR1);
  }
  int failed = 0;
  for (int helper = 0; helper < 40; helper++) failed += run_helper() != 0;
  kill(sender, SIGKILL);
  CHECK(failed == 0, "%d helpers died", failed);
  puts("ok");
}
