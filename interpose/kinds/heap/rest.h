// A process whose resident memory is level releases nearly all that it samples. Auto mode then
// rests: of each size that has many samples, most become probes, which need no stack. It wakes when
// the memory rises or a probe outlasts a step. May run in a signal handler.
#pragma once

#include <cstddef>

#include "interpose/format/terms.h"

namespace leakline::rest {

// By how much the interval is lengthened for such a size.
inline constexpr uint64_t kThinning = 4;

// For each block at which the countdown runs out. The answer does not depend on what becomes of
// the block, so the estimates stay unbiased.
bool thins(size_t bytes);

// For each pulse, with the process's anonymous and shared resident bytes.
void review(float resident_bytes, format::Tick now);

}  // namespace leakline::rest
