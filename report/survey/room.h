// How much is left before a process reaches each of its limits, read from outside.
#pragma once

#include <array>
#include <cmath>

#include "interpose/format/kinds.h"

namespace leakline {

// By Limit. Infinite where there is no limit, or it is not known.
using Room = std::array<double, kLimitCount>;

Room read_room(int pid, double descriptors);

}  // namespace leakline
