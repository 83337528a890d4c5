// Fills the heap from two lines, in bursts with pauses so that auto mode keeps moving its interval.
// It prints the true bytes of each line.
// usage: big_heap MEBIBYTES [release]
#include "support.h"

struct Block {
  struct Block* next;
};

static struct Block* blocks;

static size_t hold(struct Block* block, size_t size) {
  block->next = blocks;
  blocks = block;
  return size;
}

int main(int argc, char** argv) {
  MUST(argc > 1);
  size_t goal = strtoul(argv[1], 0, 10) << 20;
  size_t small = 0;
  size_t large = 0;
  for (long i = 1; small + large < goal; i++) {
    size_t size = 16 + random() % 1024;
    small += hold(malloc(size), size);                                // @small
    if (i % 200 == 0) large += hold(malloc(size * 200), size * 200);  // @large
    free(keep(malloc(size)));                                         // @temporary
    if (i % 200000 == 0) usleep(200000);
  }
  while (argc > 2 && blocks) {
    struct Block* next = blocks->next;
    free(blocks);
    blocks = next;
  }
  dprintf(1, "%zu %zu\n", small, large);
}
