// Prints how far the allocator rounds up some sizes, which differs between allocators.
#include <malloc.h>

#include <initializer_list>

#include "support.h"

int main() {
  for (size_t size : {1, 20, 100, 3000, 70000}) {
    dprintf(1, "%zu %zu\n", malloc_usable_size(malloc(size)), malloc_usable_size(new char[size]));
  }
}
