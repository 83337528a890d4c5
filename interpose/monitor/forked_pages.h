// How much of a forked child's memory is still its parent's. Blocks on /proc, and needs
// with_private_descriptors().
#pragma once

#include "interpose/format/v2.h"

namespace leakline {

// Sets `inherited` and `copied_on_write` from the pulse's resident memory. `grown` is the anonymous
// memory that the child has gained since the fork.
void measure_forked_pages(format::Pulse& pulse, float grown);

// About how long that takes.
int64_t cost_of_measuring_ns(const format::Pulse& pulse);

}  // namespace leakline
