// A JIT registers unwind tables (x86-64) just before a throw: libgcc 12 then calls malloc while
// holding its own frame-list mutex, so malloc must not re-enter libgcc's unwinder.
#include "hazard.h"

extern "C" void __register_frame(void*);
static unsigned char code[16];
static struct __attribute__((packed, aligned(8))) {  // one CIE, one FDE, terminator
  unsigned cie_len = 20, cie_id = 0;
  unsigned char cie[16] = {1, 0, 1, 0x78, 16, 0x0c, 7, 8, 0x90, 1};
  unsigned fde_len = 20, cie_offset = 28;
  void* start = code;
  long size = sizeof code;
  unsigned end = 0;
} tables;
struct Error {
  Error() { __register_frame(&tables); }  // runs after the exception is allocated
};
int main() {
  try {
    throw Error();
  } catch (Error&) {
    finish();
    return 0;
  }
  puts("exception not caught");
  return 1;
}
