// What the process has from the CUDA driver. Takes the `gpu` lock.
//
// Every change is made after the driver's call has succeeded. By then another thread may have been
// given the same address or handle, so a release spares whatever was recorded since its call began.
#pragma once

#include "interpose/kinds/gpu/driver.h"
#include "interpose/record/event.h"

namespace leakline::gpu {

// The type of a driver object. Values of different types may be equal, so a Key holds both.
enum class Sort : uint8_t {
  memory,
  registration,
  physical,
  mapping,
  stream,
  event,
  array,
  mipmap,
  context,
  primary_context,  // by its device
  pool,
  graph,
  executable,
  lent_graph,  // one that a stream captures into, and that the end of the capture does not make
};

struct Key {
  Sort sort;
  uint64_t value;
  auto operator<=>(const Key&) const = default;
};

struct Acquisition {
  Key key;
  Kind kind = Kind::gpu_handle;
  uint64_t bytes = 0;
  Device device = format::kNoDevice;
  // The context whose destruction releases this object, if any. Null stands for the primary one.
  std::optional<Handle> context{};
  bool may_be_held = false;  // getting it again adds a claim
  bool is_host_pool = false;
};

// One call of the program's, which the driver has answered.
struct Call {
  uintptr_t function;
  CallSite caller;
  uint64_t began;  // from holdings::moment()
  bool is_refused;
  bool has_per_thread_stream;
};

namespace holdings {

uint64_t moment();

void acquire(const Call& call, const Acquisition& acquisition);
void add_claim(Key key);
// True if that was the last claim.
bool drop_claim(const Call& call, Key key);

void map(Pointer begin, size_t bytes, size_t offset, Physical physical);
void unmap(const Call& call, Pointer begin, size_t bytes);

// For a graph that the driver has no call to destroy.
void lend(Handle graph);

// What that pool hands out. Nothing for a device's default pool.
std::optional<std::pair<Kind, Device>> memory_of_pool(Handle pool);

void end_context(const Call& call, Handle context);
void empty_primary_context(const Call& call, Device device);

// Treats the driver's memory under that tensor as segments of PyTorch's pool, which are not counted
// since their tensors are. Does nothing unless this thread has got new memory since the last call.
// True if it found a new segment.
bool take_as_segments(Event& event, Pointer tensor, size_t bytes);

}  // namespace holdings
}  // namespace leakline::gpu
