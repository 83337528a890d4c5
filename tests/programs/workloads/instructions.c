// Prints how many instructions a malloc and a free of a small block take, each as the median of
// many calls. It steps through a child, so it needs no counters of the processor's.
#include <signal.h>
#include <sys/mman.h>
#include <sys/ptrace.h>

#include "support.h"

enum { kWarmUpCalls = 1000000, kCalls = 101, kBytes = 64 };
enum Part { kOther, kNothing, kMalloc, kFree, kParts };

static void call_in_turn(volatile enum Part* part) {
  *part = kNothing;
  *part = kMalloc;
  void* volatile block = malloc(kBytes);
  *part = kFree;
  free(block);
  *part = kOther;
}

static int compare(const void* one, const void* other) {
  return *(const int*)one - *(const int*)other;
}

int main(void) {
  volatile enum Part* part =
      mmap(NULL, sizeof *part, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  MUST(part != MAP_FAILED);
  pid_t child = fork();
  if (!child) {
    // After so many calls a tracer's caches are filled, and auto mode samples.
    for (int call = 0; call < kWarmUpCalls; call++) call_in_turn(part);
    MUST(!ptrace(PTRACE_TRACEME, 0, NULL, NULL) && !raise(SIGSTOP));
    for (;;) call_in_turn(part);
  }
  int status;
  MUST(waitpid(child, &status, 0) == child && WIFSTOPPED(status));
  static int counts[kParts][kCalls];
  for (int call = 0; call < kCalls;) {
    enum Part before = *part;
    MUST(!ptrace(PTRACE_SINGLESTEP, child, NULL, NULL));
    MUST(waitpid(child, &status, 0) == child && WIFSTOPPED(status));
    counts[before][call]++;
    call += before == kFree && *part != kFree;
  }
  MUST(!kill(child, SIGKILL) && waitpid(child, &status, 0) == child);
  for (int each = 0; each < kParts; each++) qsort(counts[each], kCalls, sizeof(int), compare);
  int marking = counts[kNothing][kCalls / 2];
  printf("%d %d\n", counts[kMalloc][kCalls / 2] - marking, counts[kFree][kCalls / 2] - marking);
  return 0;
}
