#include <unistd.h>

void submit(void);

int main(void) {
  for (int step = 0; step < 200; step++) {
    submit();  // @submits
    usleep(10000);
  }
}
