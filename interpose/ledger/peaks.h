// The most that the process has held, and what each site held then. Lock-free; may run in a signal
// handler.
#pragma once

#include "interpose/ledger/file.h"

namespace leakline::ledger {

// Called once, on an empty ledger. It also makes the Watch record, which the command's watcher
// fills, and the guide.
void make_peaks();

void raise_peak(Kind kind, Amount total, Tick now);
// The most heap bytes that raise_peak() has been told of since the last call.
int64_t take_recent_heap_peak();

// Walks the whole ledger. One thread at a time.
void save_state_as_peak(Tick now);
// Likewise, as a runtime begins to shut down and to release all that the program has kept.
void save_state_at_teardown();

void note_refusal(Limit limit, Ref cell, size_t bytes, Tick now);
// Walks the whole ledger, and notes what each cell of that kind holds.
void save_state_at_refusal(Kind kind);

}  // namespace leakline::ledger
