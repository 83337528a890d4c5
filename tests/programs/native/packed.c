// Blocks of every small size side by side, freed and made again at random. Prints the count and the
// bytes of those that it keeps. `release` then frees them too, and `escape` instead frees a block
// where no hook sees it.
#include "scenario.h"

void __libc_free(void* block);

enum { kBlocks = 50000 };
static void* blocks[kBlocks];
static size_t sizes[kBlocks];

static void escape(size_t bytes) {
  void* first = keep(malloc(bytes));  // @escaped
  __libc_free(first);
  CHECK(keep(malloc(bytes)) == first, "the address was not used again");  // @successor
}

int main(int argc, char** argv) {
  choose_scenario(argc, argv);
  if (is("escape")) {
    escape(20);
    escape(500);
    return 0;
  }
  unsigned seed = 1;
  for (int step = 0; step < 8 * kBlocks; step++) {
    const int i = step < kBlocks ? step : rand_r(&seed) % kBlocks;
    if (step % 3 != 0) free(blocks[i]);
    sizes[i] = 1 + rand_r(&seed) % (step % 100 == 0 ? 5000 : 100);
    blocks[i] = realloc(step % 3 != 0 ? NULL : blocks[i], sizes[i]);  // @packed
  }
  size_t bytes = 0;
  for (int i = 0; i < kBlocks; i++) bytes += sizes[i];
  for (int i = 0; is("release") && i < kBlocks; i++) free(blocks[i]);
  char line[64];
  return write(1, line, snprintf(line, sizeof line, "%d %zu\n", kBlocks, bytes)) < 0;
}
