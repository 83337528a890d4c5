// What the driver's hooks need to know of PyTorch's caching allocator, whose hooks are in
// torch_allocator.cpp.
#pragma once

#include "interpose/record/event.h"

namespace leakline::gpu::torch {

// Whether the allocator made this call. It tries again after a refusal, and reports the last
// itself.
bool is_behind(const CallSite& caller);

}  // namespace leakline::gpu::torch
