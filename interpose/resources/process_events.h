// What the resource hooks tell the process's lifecycle. Defined in lifecycle/.
#pragma once

#include "interpose/sys/arch.h"

namespace leakline {

// Exit handlers close stderr before ours runs, as those of coreutils do.
void before_stderr_closes(arch::CallSite caller);

// In a new child that has memory of its own. `locks_were_reset` is true if libc's fork made it.
void start_forked_child(bool locks_were_reset);
// In the parent, before each fork.
void before_fork();

// Brings the next pulse forward, if pulses have been cheap enough.
void request_pulse();

}  // namespace leakline
