// Looks at the garbage that CPython's cycle collector is deleting. Never blocks.
#pragma once

#include "interpose/stack/runtime.h"

namespace leakline::python {

// `interpreter` is where CPython's own code lies.
void prepare_for_garbage(Span interpreter);

// See stack::Runtime. Call on the host's stack.
bool name_cycle_members(std::span<format::Ref> functions);
bool is_dead_class(Span block);

}  // namespace leakline::python
