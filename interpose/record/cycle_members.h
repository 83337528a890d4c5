// Asks a runtime whose code is in the reference cycle that its collector is breaking, so that the
// report can tell the user's cycles from a library's. Lock-free; may run in a signal handler.
#pragma once

#include "interpose/format/terms.h"
#include "interpose/sys/raw.h"

namespace leakline {

// Call on the host's stack, when the collector releases a block of that cell.
void maybe_record_cycle_members(format::Ref cell, Span block);

// Resets the rate limit on inspecting cycles, so that each test of a suite gets a full allowance.
void renew_cycle_allowance();

}  // namespace leakline
