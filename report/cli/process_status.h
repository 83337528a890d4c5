// What /proc says of a running process's state and signals.
#pragma once

#include <sys/types.h>

namespace leakline::cli {

// Stopped by a signal, and not by a debugger.
bool is_stopped(pid_t pid);

// Whether the program itself handles, blocks or waits for the snapshot signal. If it does not, the
// signal could only interrupt or kill it.
bool listens_for(pid_t pid, int snapshot_signal);

}  // namespace leakline::cli
