// Obeys one order per line of stdin, and answers each with its pid. It ends with stdin.
#include "support.h"

static void* blocks[1024];
static int block_count;

static bool read_order(char* order, size_t size) {
  for (size_t i = 0; i < size && read(0, &order[i], 1) == 1; i++) {
    if (order[i] != '\n') continue;
    order[i] = 0;
    return true;
  }
  return false;
}

// The child holds one block until its parent ends.
static void start_child(void) {
  int ready[2];
  int alive[2];
  char byte;
  MUST(!pipe(ready) && !pipe(alive));
  if (!fork()) {
    blocks[0] = malloc(7000);  // @child
    close(alive[1]);
    close(ready[1]);
    _exit(read(alive[0], &byte, 1) != 0);
  }
  MUST(!close(ready[1]) && !read(ready[0], &byte, 1) && !close(ready[0]) && !close(alive[0]));
}

int main(void) {
  char order[32];
  while (read_order(order, sizeof order)) {
    if (!strcmp(order, "block")) blocks[block_count++] = malloc(1000);  // @block
    if (!strcmp(order, "free")) free(blocks[--block_count]);
    if (!strcmp(order, "open")) MUST(open("/dev/null", O_RDONLY) >= 0);  // @open
    if (!strcmp(order, "fork")) start_child();
    dprintf(1, "%d\n", getpid());
  }
}
