// Starts a copy of itself in one of many ways. The copy, run as `tree leaf`, leaks and exits 5.
#include <spawn.h>

#include "scenario.h"

static void* held;

static void leaf(void) {
  held = malloc(300);  // @leaf
  exit(5);
}

static void replace_image(char* self) {
  char* words[] = {self, "leaf", 0};
  if (is("execl")) execl(self, self, "leaf", NULL);
  if (is("execle")) execle(self, self, "leaf", NULL, environ);
  if (is("execlp")) execlp(self, self, "leaf", NULL);
  if (is("execv")) execv(self, words);
  if (is("execve")) execve(self, words, environ);
  if (is("execvp")) execvp(self, words);
  if (is("execvpe")) execvpe(self, words, environ);
  if (is("execveat")) execveat(AT_FDCWD, self, words, environ, 0);
  if (is("fexecve")) fexecve(open(self, O_RDONLY | O_CLOEXEC), words, environ);
  if (is("empty_environment")) execve(self, words, (char*[]){0});
  unknown_scenario();
}

static void in_forked_child(char* self) {
  free(held);
  held = malloc(200);  // @child
  if (is("exit")) exit(5);
  if (is("_exit")) _exit(5);
  if (is("quick_exit")) quick_exit(5);
  if (is("sigkill")) raise(SIGKILL);
  if (is("failed_exec")) _exit(execl("/nonexistent", "x", NULL) ? 5 : 0);
  MUST(open("/dev/null", O_RDONLY) >= 0);              // @survives_exec
  MUST(open("/dev/null", O_RDONLY | O_CLOEXEC) >= 0);  // @closed_by_exec
  replace_image(self);
}

int main(int argc, char** argv) {
  choose_scenario(argc, argv);
  if (is("leaf")) leaf();
  held = malloc(100);  // @parent
  char* words[] = {argc > 2 ? argv[2] : argv[0], "leaf", 0};
  pid_t pid = -1;
  if (is("posix_spawn")) {
    posix_spawn(&pid, words[0], 0, 0, words, environ);
  } else if (is("vfork")) {
    if (!(pid = vfork())) _exit(execv(words[0], words));
  } else if (!(pid = fork())) {
    in_forked_child(words[0]);
  }
  MUST(reap(pid) == (is("sigkill") ? SIGKILL : 5 << 8));
}
