// How full each GPU is. Lock-free.
#pragma once

#include "interpose/kinds/gpu/driver.h"
#include "interpose/record/event.h"

namespace leakline::gpu::cards {

// A change in what the process has from the driver, and in the part of it that PyTorch has taken.
void change(Device device, int64_t from_driver, int64_t in_segments);
// PyTorch's own counts.
void set_tensors(Event& event, Device device, int64_t allocated, int64_t reserved);
// A change in the tensors that PyTorch counts, and that have no memory behind them.
void change_unbacked(Device device, int64_t bytes);
// Call when PyTorch has had to ask the driver for more. That shows that its unused reserve, such as
// a graph's private pool, cannot serve new tensors, so the reserve counts as held.
void note_reserve_used_up(Device device);
// PyTorch has given a segment back, which it does not report.
void lower_reserved(Event& event, Device device, int64_t bytes);

// Asks how much is free, unless that was done lately or the thread's context is another device's.
// `pool` is the one that has just served an async allocation, and null for the device's own.
void measure(const Driver& driver, Device device, std::optional<Handle> pool);

// Notes what each line holds at the moment that the card is found full.
void refuse(Device device, size_t bytes, const CallSite& caller);

}  // namespace leakline::gpu::cards
