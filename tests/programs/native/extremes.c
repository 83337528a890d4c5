// Inputs at the edge of what a trace can hold.
#include "scenario.h"

static void* volatile held;

static void descend(int depth) {
  if (depth) descend(depth - 1);
  if (!depth) held = malloc(100);  // @bottom
}

int main(int argc, char** argv) {
  choose_scenario(argc, argv);
  if (is("deep")) descend((int)strtol(argv[2], 0, 10));
  if (is("open")) MUST(open(argv[2], O_RDWR | O_CREAT, 0600) >= 0);
  if (is("secret")) held = strdup(getenv("SECRET"));
}
