// Loses blocks until its input ends, beside 64 MiB of variables that it never touches. As in
// CUDA's libraries, a table points to every part of them.
#include <poll.h>
#include <stdlib.h>

char untouched[64 << 20] = {1};
char* parts[1 << 12];

int main(void) {
  for (size_t part = 0; part < 1 << 12; part++) parts[part] = untouched + (part << 14);
  struct pollfd input = {0, POLLIN, 0};
  while (poll(&input, 1, 20) == 0) {
    void* volatile lost = malloc(64 << 10);
    (void)lost;
  }
}
