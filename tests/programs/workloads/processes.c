// Runs short processes one after another. Each ends holding one block, so each keeps its ledger.
// usage: processes fork|exec COUNT
#include "support.h"

static void* volatile held;

static void be_short(void) {
  held = malloc(100);  // @held
  exit(0);
}

int main(int argc, char** argv) {
  if (argc == 2 && !strcmp(argv[1], "child")) be_short();
  CHECK(argc == 3, "usage: processes fork|exec COUNT");
  for (long left = atol(argv[2]); left > 0; left--) {
    pid_t pid = fork();
    if (!pid && !strcmp(argv[1], "exec")) MUST(!execl(argv[0], argv[0], "child", NULL));
    if (!pid) be_short();
    int status;
    MUST(pid > 0 && waitpid(pid, &status, 0) == pid && status == 0);
  }
}
