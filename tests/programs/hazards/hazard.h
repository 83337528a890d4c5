// Each program in this folder does something that preloaded tools are known to break. It prints
// "ok" and exits 0 when undisturbed.
#pragma once

#include "support.h"

// Leaves one block and one descriptor, to show that the tracer still records after the hazard.
__attribute__((always_inline)) static inline void leave_witness(void) {
  keep(malloc(4321));                      // @witness_block
  MUST(open("/dev/zero", O_RDONLY) >= 0);  // @witness_fd
}

__attribute__((always_inline)) static inline void finish(void) {
  leave_witness();
  puts("ok");
}
