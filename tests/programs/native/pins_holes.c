// Each step keeps a few small blocks between large ones that it frees. The large ones grow a little
// each time, so none fits a hole. With "fixed" it keeps nothing.
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void* volatile newest;

static void churn(void) {
  for (int round = 0; round < 300; ++round) {
    newest = malloc(60000);
    free(newest);
  }
}

int main(int count, char** arguments) {
  const int is_fixed = count > 1 && strcmp(arguments[1], "fixed") == 0;
  void** list = NULL;
  for (size_t step = 0; step < 3000; ++step) {
    const size_t bytes = 60000 + 16 * step;
    newest = memset(malloc(bytes), 1, bytes);
    void* large = newest;
    void** node = malloc(bytes);  // so that it lies behind the large block rather than in a hole
    void** small = realloc(node, 200);  // @node
    free(large);
    *small = list;
    if (is_fixed) {
      free(small);
    } else {
      list = small;
    }
    churn();
    usleep(1000);
  }
  newest = list;
  return 0;
}
