// JIT code (x86-64): malloc is called from generated code with no unwind tables, whose rbp is junk,
// a loop, or points at a page that was readable on the previous call and is now gone.
#include <sys/mman.h>

#include "hazard.h"

int main(void) {
  // push rbp; mov rbp,rdx; call rsi; pop rbp; ret
  static const unsigned char code[] = {0x55, 0x48, 0x89, 0xd5, 0xff, 0xd6, 0x5d, 0xc3};
  char* text = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(text, code, sizeof code);
  CHECK(!mprotect(text, 4096, PROT_READ | PROT_EXEC), "mprotect: %m");
  void* (*call)(size_t, void* (*)(size_t), void*) = (void*)text;
  void* loop[2] = {loop, text + 6};
  void* junk[] = {loop, 0, (void*)1, (void*)-8L, (void*)0x4141414141414140};
  for (int i = 0; i < 5; i++) {
    void* p = call(32, malloc, junk[i]);
    CHECK(p, "malloc failed");
    free(p);
  }
  for (int i = 0; i < 20; i++) {
    char* page = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int pass = 0; pass < 2; pass++) {
      free(call(32, malloc, page + 64));
      if (!pass) munmap(page, 4096);
    }
  }
  finish();
}
