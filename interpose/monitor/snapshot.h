// Snapshots that a process takes of itself. Blocks on the file system; may run in a signal handler.
#pragma once

#include "interpose/format/kinds.h"
#include "interpose/sys/console.h"

namespace leakline {

// Saves the next numbered snapshot and tells the user, unless there have been too many of late.
void take_snapshot();

// One line for each kind. Needs a side stack.
void say_totals(const Totals& totals, const Totals* previous);

}  // namespace leakline
