// Slow work runs on a stack of our own, since the host's may have 2 KiB left. Signals are blocked
// meanwhile: a handler must not find itself there. Lock-free; may run in a signal handler.
#pragma once

#include "interpose/sys/callback.h"
#include "interpose/sys/raw.h"

namespace leakline::sys {

using Task = Callback<>;

// False, with the task not run, if there was no memory for a stack.
bool on_side_stack(Task task);

// For a task that opens files. The host can tell neither from the numbers that it gets nor by
// running out of them, and cannot close ours: where it might, the task runs on a short-lived
// thread with a descriptor table of its own.
bool with_private_descriptors(Task task);

// Starts a process that shares our memory until `task` calls exec. Returns its pid or -errno.
long spawn(Task task);

}  // namespace leakline::sys
