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

// False in a child of _Fork or clone. A thread of the parent may have held one of the allocator's
// locks at that moment, and nothing in the child will ever release it.
bool allocator_locks_are_sound();

// Compares the descriptors on record with the kernel's, unless that has taken too much time of
// late.
void reconcile_descriptors_soon();

// Switches a tool with a large ledger from exact mode to sampling. A compiler, for example, has
// millions of stacks, and the report does not judge tools.
void sample_if_large_tool();

}  // namespace leakline
