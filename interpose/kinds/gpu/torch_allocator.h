// What the driver's hooks need to know of PyTorch's caching allocator, whose hooks are in
// torch_allocator.cpp.
#pragma once

#include "interpose/record/event.h"

namespace leakline::gpu::torch {

// Whether PyTorch's allocator made this driver call. That allocator retries when the driver is out
// of memory, and reports the final failure itself.
bool is_behind(const CallSite& caller);

// An allocator such as vLLM's gives the memory behind live tensors back to the card while a model
// sleeps, and maps new memory there when it wakes. Those tensors do not count meanwhile.
void suspend_tensors_in(Span unmapped);
void restore_tensors_in(Span mapped);

}  // namespace leakline::gpu::torch
