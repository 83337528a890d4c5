// dlsym cannot be a C++ function.
#include "interpose/sys/arch_x86_64.inc"

// dlsym answers by its caller's address, so this must jump rather than call.
// Partner: hooks.cpp.
begin dlsym, exported
  save %rdi
  save %rsi
  save %rax
  mov 24(%rsp), %rdx
  call leakline_choose_dlsym
  restore %rsi
  restore %rsi
  restore %rdi
  jmp *%rax
end dlsym
