// The two hooks that cannot be C++ functions.
#include "interpose/sys/arch_x86_64.inc"

// The child runs on this stack and overwrites it, so the return address waits in a register.
// Partners: resources/child_hooks.cpp.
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

// dlsym answers by its caller's address, so this must jump rather than call.
// Partner: resources/loader_hooks.cpp.
begin dlsym, exported
  save %rdi
  save %rsi
  save %rax
  call leakline_choose_dlsym
  restore %rsi
  restore %rsi
  restore %rdi
  jmp *%rax
end dlsym
