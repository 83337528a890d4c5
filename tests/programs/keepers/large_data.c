// Loses blocks until its input ends, beside 64 MiB of variables that it never touches.
#include <poll.h>
#include <stdlib.h>

char untouched[64 << 20] = {1};

int main(void) {
  struct pollfd input = {0, POLLIN, 0};
  while (poll(&input, 1, 20) == 0) {
    void* volatile lost = malloc(64 << 10);
    (void)lost;
  }
}
