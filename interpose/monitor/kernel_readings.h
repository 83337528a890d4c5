// What the kernel says of this process, for a pulse.
#pragma once

#include "interpose/format/v2.h"

namespace leakline {

// It opens a file of /proc, so the caller gives it private descriptors.
void read_resident(format::Pulse& pulse);

// Of the memory that leakline itself has mapped.
float own_resident_bytes();

void read_effort(format::Pulse& pulse);

}  // namespace leakline
