// The cells that have changed since the pytest plugin last asked. It asks after every test, and to
// read the whole ledger each time would take longer than the tests. Lock-free.
#pragma once

#include "interpose/ledger/file.h"

namespace leakline::ledger::changed_cells {

extern constinit std::atomic<bool> are_tracked;

// Every cell that exists counts as changed.
void start_tracking();

// Call it after the change.
void add(Ref cell);

// The first changed cell after `cell`, which then no longer counts as changed; 0 if there is none.
Ref take_next(Ref cell);

}  // namespace leakline::ledger::changed_cells
