// Holds one buffer for a second, and just before its end replaces it by another call on that line.
#include "support.h"

enum { kBytes = 4 << 20 };

static void* volatile held;

__attribute__((noinline)) static void replace(bool is_first) {
  free(held);
  held = is_first ? keep(malloc(kBytes)) : keep(calloc(1, kBytes));  // @held
}

int main(void) {
  for (volatile int turn = 0; turn < 2; turn++) {
    replace(turn == 0);
    usleep(turn == 0 ? 1200000 : 0);
  }
}
