// Macros for the assembly files.
#include <sys/syscall.h>

.macro begin name, visibility=hidden
  .text
  .globl \name
  .ifc \visibility,hidden
  .hidden \name
  .endif
  .type \name, @function
\name:
  .cfi_startproc
.endm

.macro end name
  .cfi_endproc
  .size \name, . - \name
.endm

.macro save register
  push \register
  .cfi_adjust_cfa_offset 8
.endm

.macro restore register
  pop \register
  .cfi_adjust_cfa_offset -8
.endm

.section .note.GNU-stack, "", @progbits
