// Runs a command and writes its CPU seconds, wall seconds and peak resident bytes to a file. The
// peak of a process starts at that of its parent, so the parent has to be as small as this.
// usage: measure FILE [NAME=VALUE]... COMMAND...
#include <sys/resource.h>

#include "clock.h"
#include "support.h"

static double seconds_of(struct timeval time) {
  return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

int main(int argc, char** argv) {
  CHECK(argc > 2, "usage: measure FILE [NAME=VALUE]... COMMAND...");
  double start = seconds_on(CLOCK_MONOTONIC);
  pid_t pid = fork();
  if (!pid) {
    char** command = argv + 2;
    while (command[1] && strchr(*command, '=')) putenv(*command++);
    MUST(!execvp(*command, command));
  }
  int status;
  struct rusage usage;
  MUST(pid > 0 && wait4(pid, &status, 0, &usage) == pid);
  double wall = seconds_on(CLOCK_MONOTONIC) - start;
  FILE* file = fopen(argv[1], "w");
  MUST(file);
  fprintf(file, "%f %f %ld\n", seconds_of(usage.ru_utime) + seconds_of(usage.ru_stime), wall,
          usage.ru_maxrss * 1024);
  MUST(!fclose(file));
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
