// Slow work runs on a stack of our own, since the host's may have 2 KiB left. Signals are blocked
// meanwhile, so that no handler of the host's runs on our stack. Lock-free; may run in a signal
// handler.
#pragma once

#include "interpose/sys/callback.h"
#include "interpose/sys/raw.h"

namespace leakline::sys {

using Task = Callback<>;

// False, with the task not run, if there was no memory for a stack.
bool on_side_stack(Task task);

// Runs a task that opens files without affecting the host: the host gets the same descriptor
// numbers, does not run out of them sooner, and cannot close ours. Where any of that could happen,
// the task runs on a short-lived thread with a descriptor table of its own.
bool with_private_descriptors(Task task);

// Starts a process that shares our memory until `task` calls exec. Returns its pid or -errno.
long spawn(Task task);

}  // namespace leakline::sys
