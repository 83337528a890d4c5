// What C++ cannot say. sys/arch.h declares the helpers; the hooks at the end name their partners.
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

begin leakline_call_on_stack
  save %rbp
  .cfi_offset %rbp, -16
  mov %rsp, %rbp
  .cfi_def_cfa_register %rbp
  mov %rdx, %rsp
  mov %rdi, %rax
  mov %rsi, %rdi
  call *%rax
  leave
  .cfi_def_cfa %rsp, 8
  ret
end leakline_call_on_stack

begin leakline_clone
  mov %rdi, -16(%rdx)
  mov %rsi, -8(%rdx)
  lea -16(%rdx), %rsi
  mov %rcx, %rdi
  mov $SYS_clone, %eax
  syscall
  test %rax, %rax
  jz 1f
  ret
1:
  .cfi_undefined %rip
  pop %rax
  pop %rdi
  call *%rax
  mov %eax, %edi
  mov $SYS_exit, %eax
  syscall
end leakline_clone

begin leakline_save_registers
  mov %rbx, 3*8(%rdi)
  mov %rbp, 6*8(%rdi)
  lea 8(%rsp), %rax
  mov %rax, 7*8(%rdi)
  mov %r12, 12*8(%rdi)
  mov %r13, 13*8(%rdi)
  mov %r14, 14*8(%rdi)
  mov %r15, 15*8(%rdi)
  mov (%rsp), %rax
  mov %rax, 16*8(%rdi)
  ret
end leakline_save_registers

begin leakline_return_from_signal
  mov $SYS_rt_sigreturn, %eax
  syscall
end leakline_return_from_signal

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

.section .note.GNU-stack, "", @progbits
