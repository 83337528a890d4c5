// Children that have not been waited for, and the programs that this process has launched.
// Lock-free; may run in a signal handler.
#pragma once

#include "interpose/record/event.h"

namespace leakline::children {

// The cell for a call that starts a child. Captured before the call, since a fork returns in both
// processes. 0 if nothing is recorded.
Ref site(CallSite caller);
// `launch` may be 0.
void started(int pid, Ref cell, Ref launch);
void reaped(int pid, int killing_signal);

// The process that a pidfd stands for, or 0.
int pid_of_descriptor(int fd);
// Whether that is an outstanding child that was not started to run another program.
bool is_forked_child(int pid);

// Finds children that ended without a hook, as under SA_NOCLDWAIT.
void reconcile();

// Says that process `pid` is to run this command, so that the report can notice that no ledger
// appeared, as happens if the program is static, setuid or started without the preload.
Ref note_launch(int pid, const char* path, const char* const* arguments,
                const char* const* environment);
// The same for a child, whose launch is retired once it has ended and is known to have been traced.
// The pid is 0 until it is known.
Ref offer_launch(int pid, const char* path, const char* const* arguments,
                 const char* const* environment);
// For system and popen, which never tell the pid.
Ref offer_shell(const char* command);
// Each offer ends in one of these two, or in reaped(). `launch` may be 0.
void cancel_launch(Ref launch);
void shell_ended(Ref launch, int wait_status);

// The launch that a vfork child of this thread made.
LEAKLINE_PER_THREAD inline Ref vfork_launch = 0;

}  // namespace leakline::children
