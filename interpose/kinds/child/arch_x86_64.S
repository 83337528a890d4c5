// vfork cannot be a C++ function.
#include "interpose/sys/arch_x86_64.inc"

// The child runs on this stack and overwrites it, so the return address waits in a register.
// Partners: hooks.cpp.
begin vfork, exported
  save %rax
  call leakline_before_vfork
  restore %rax
  restore %rdi
  .cfi_register %rip, %rdi
  mov $SYS_vfork, %eax
  syscall
  save %rdi
  .cfi_offset %rip, -8
  mov %rax, %rdi
  jmp leakline_after_vfork
end vfork
