// The file of the libunwind whose headers we were compiled with. Its structures have changed from
// release to release under one soname, so no other copy will do.
  .section .rodata
  .balign 64
  .globl leakline_libunwind_begin, leakline_libunwind_end
  .hidden leakline_libunwind_begin, leakline_libunwind_end
leakline_libunwind_begin:
  .incbin LEAKLINE_LIBUNWIND
leakline_libunwind_end:

  .section .note.GNU-stack, "", %progbits
