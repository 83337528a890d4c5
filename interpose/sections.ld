/* Gathers LEAKLINE_PER_PROCESS variables on pages of their own, which fork can then wipe. */
SECTIONS {
  .per_process (NOLOAD) : ALIGN(4096) {
    HIDDEN(leakline_per_process_begin = .);
    *(.bss.per_process)
    . = ALIGN(4096);
    HIDDEN(leakline_per_process_end = .);
  }
}
INSERT AFTER .bss;

/* Makes one array of the LateHook entries that the source files define. */
SECTIONS {
  .late_hooks : ALIGN(64) {
    HIDDEN(leakline_late_hooks_begin = .);
    KEEP(*(.late_hooks))
    HIDDEN(leakline_late_hooks_end = .);
  }
}
INSERT AFTER .data;
