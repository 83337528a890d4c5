// What each of the driver's calls means. Each of these gets the call's own arguments, after it has
// succeeded or has been refused for want of memory.
#pragma once

#include "interpose/kinds/gpu/holdings.h"

namespace leakline::gpu::meaning {

void got_memory(const Call& call, Key key, Kind kind, size_t bytes);
void got_handle(const Call& call, Sort sort, const Handle* result);

inline uint64_t number_of(unsigned long long value) { return value; }
inline uint64_t number_of(const void* value) { return address_of(value); }

template <class Value>
Key key_in(const Call& call, Sort sort, const Value* result) {
  return {sort, call.is_refused || result == nullptr ? 0 : number_of(*result)};
}

inline constexpr auto allocate = [](const Call& call, Pointer* result, size_t bytes, auto...) {
  got_memory(call, key_in(call, Sort::memory, result), Kind::gpu, bytes);
};
inline constexpr auto allocate_pinned = [](const Call& call, void** result, size_t bytes, auto...) {
  got_memory(call, key_in(call, Sort::memory, result), Kind::pinned, bytes);
};
template <Sort kSort>
inline constexpr auto create =
    [](const Call& call, Handle* result, auto...) { got_handle(call, kSort, result); };
template <Sort kSort>
inline constexpr auto destroy = [](const Call& call, auto value, auto...) {
  if (!call.is_refused) holdings::drop_claim(call, {kSort, number_of(value)});
};

void allocate_rows(const Call& call, Pointer* result, const size_t* pitch, size_t width,
                   size_t height, unsigned element_bytes);
void allocate_async(const Call& call, Pointer* result, size_t bytes, Handle stream);
void allocate_from_pool(const Call& call, Pointer* result, size_t bytes, Handle pool,
                        Handle stream);
void pin(const Call& call, void* memory, size_t bytes, unsigned flags);
void open_shared(const Call& call, Pointer* result, IpcHandle handle, unsigned flags);

void create_physical(const Call& call, Physical* result, size_t bytes, const Placement* placement,
                     LongFlags flags);
void import_physical(const Call& call, Physical* result, void* shared, int type);
void retain_physical(const Call& call, Physical* result, void* address);
void map_physical(const Call& call, Pointer begin, size_t bytes, size_t offset, Physical physical,
                  LongFlags flags);
void unmap_physical(const Call& call, Pointer begin, size_t bytes);

void create_pool(const Call& call, Handle* result, const Placement* placement);
inline constexpr auto capture_into = [](const Call& call, Handle /*stream*/, Handle graph,
                                        auto...) {
  if (!call.is_refused) holdings::lend(graph);
};
void end_capture(const Call& call, Handle stream, Handle* result);

void destroy_context(const Call& call, Handle context);
void retain_primary(const Call& call, Handle* result, Device device);
void release_primary(const Call& call, Device device);
void reset_primary(const Call& call, Device device);

}  // namespace leakline::gpu::meaning
