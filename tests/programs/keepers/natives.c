// Leaks into a linked list that a static variable holds, until its input ends.
#include <poll.h>
#include <stdlib.h>

struct Request {
  struct Request* next;
  char body[30000];
};

static struct {
  long count;
  struct Request* pending;
} queue;

int main(void) {
  struct pollfd input = {0, POLLIN, 0};
  for (; queue.count < 6000 && poll(&input, 1, 10) == 0; queue.count++) {
    struct Request* request = calloc(1, sizeof *request);  // @linked
    request->next = queue.pending;
    queue.pending = request;
  }
}
