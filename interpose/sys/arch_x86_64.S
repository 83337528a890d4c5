// Routines that cannot be written in C++. sys/arch_x86_64.h declares them.
#include "interpose/sys/arch_x86_64.inc"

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
  mov %r8, %r10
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

  .globl leakline_copy_may_fault, leakline_copy_done
  .hidden leakline_copy_may_fault, leakline_copy_done
begin leakline_copy
  mov %rdx, %rcx
leakline_copy_may_fault:
  rep movsb
leakline_copy_done:
  mov %rcx, %rax
  ret
end leakline_copy
