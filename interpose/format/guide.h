// What the command needs in order to read a running process from outside. It describes memory
// rather than the trace, so it means nothing once the process has ended, or to a command of another
// release.
#pragma once

#include "interpose/format/python_layout.h"
#include "interpose/format/runtime_heaps.h"

namespace leakline::format {

// Raise this with any change to this file, or to the layout of the tables that it points to.
inline constexpr uint32_t kGuideVersion = 4;

// GPU addresses are aligned and spread over the GPU's whole memory, so the tables of GPU blocks
// count them in units of this many bytes.
inline constexpr uint64_t kGpuGrain = 256;
constexpr uint64_t key_of_gpu_address(uint64_t address) { return address / kGpuGrain * 8; }
constexpr uint64_t gpu_address_of_key(uint64_t key) { return key / 8 * kGpuGrain; }

// The command fills in the first three to ask which line makes a container grow.
struct GrowthWatch {
  uint64_t type_slot;  // holds `type` for as long as the container lives
  uint64_t type;
  uint64_t buffer_slot;
  Ref filler;  // a cell with the stack that replaced the buffer
  uint32_t unused;
};

struct Guide {
  std::array<GrowthWatch, 16> watches;  // every leakline version reads these at this offset
  uint32_t version;
  uint32_t has_glibc_heap;
  // Addresses. Each is 0 if the process has nothing of the sort.
  uint64_t shadows;      // a ShadowTable
  uint64_t heap_blocks;  // a BlockMap, and so are the next five
  uint64_t pool_blocks;
  uint64_t mappings;
  uint64_t gpu_tensors;  // this and the next go by key_of_gpu_address()
  uint64_t gpu_buffers;
  uint64_t gpu_handles;
  uint64_t threads;  // a BlockTable, from a thread's id to its cell
  uint64_t interpreter;
  uint64_t collector_owner;
  uint64_t code_type;
  uint64_t java_objects;  // ObjectSamples, and so is the next
  uint64_t julia_objects;
  uint64_t julia_roots;  // JuliaRoots
  uint64_t has_java_walker;
  uint64_t imported_at;  // the last tick at which the main thread was importing a package
  JavaRequest java_request;
  python::Layout python;

  [[nodiscard]] bool has_collected_heap() const { return has_java_walker != 0 || julia_roots != 0; }
};

}  // namespace leakline::format
