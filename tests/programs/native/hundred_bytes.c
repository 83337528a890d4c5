// The smallest leak.
#include <stdio.h>
#include <stdlib.h>

int main(void) {
  char* text = malloc(100);  // @leak
  snprintf(text, 100, "hello");
  puts(text);
  return 0;
}
