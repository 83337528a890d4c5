// Ends holding one block from each of many distinct stacks.
// usage: sites COUNT
#include "support.h"

enum { kDepth = 24 };

// Each bit of `path` picks one of two return addresses.
__attribute__((noinline)) static char* descend(int depth, long path) {
  if (depth == 0) return keep(malloc(64));
  if (path & 1) return (char*)keep(descend(depth - 1, path >> 1)) + 1;
  return keep(descend(depth - 1, path >> 1));
}

static char** volatile held;

int main(int argc, char** argv) {
  CHECK(argc == 2, "usage: sites COUNT");
  long count = atol(argv[1]);
  held = calloc(count, sizeof *held);
  for (long path = 0; path < count; path++) held[path] = descend(kDepth, path);
}
