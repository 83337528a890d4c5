// TensorFlow's best-fit allocator, where it serves host memory.
#include "interpose/kinds/heap/heap.h"
#include "interpose/pools/adapters.h"
#include "interpose/pools/pool_blocks.h"

namespace leakline::pools {
namespace {

using Allocate = void*(void* pool, size_t alignment, size_t bytes, void* attributes);
using Release = void(void* pool, void* block);
using GetMemoryType = int(void* pool);
constinit Allocate* real_allocate = nullptr;
constinit Release* real_release = nullptr;
constinit GetMemoryType* memory_type_of = nullptr;

void* allocate(void* pool, size_t alignment, size_t bytes, void* attributes) {
  constexpr int kDeviceMemory = 1;
  if (memory_type_of(pool) == kDeviceMemory)
    return real_allocate(pool, alignment, bytes, attributes);
  const Inside inside(Pool::tensorflow);
  void* block = real_allocate(pool, alignment, bytes, attributes);
  record(Pool::tensorflow, block, bytes, arch::caller());
  return block;
}

void release(void* pool, void* block) {
  heap::drop(take(block));
  const Inside inside(Pool::tensorflow);
  real_release(pool, block);
}

template <class Function>
bool replace(const loader::RelocatedData& data, Function* real, Function* hook) {
  bool replaced = false;
  data.for_each_place_of(reinterpret_cast<uintptr_t>(real), [&](uintptr_t place) {
    replaced = data.write(place, std::array{reinterpret_cast<uintptr_t>(hook)}) || replaced;
  });
  return replaced;
}

}  // namespace

// The names spell out the parameters, so a release that has them all is one that we know.
Offer hook_tensorflow(std::string_view file_name, const loader::ElfObject& object) {
  if (!file_name.starts_with("libtensorflow_framework.")) return Offer::other_library;
  if (real_allocate != nullptr) return Offer::unknown_version;
  const auto find = [&]<class Function>(Function*& function, const char* name) {
    return (function = object.function<Function>(name)) != nullptr;
  };
  const loader::RelocatedData data(object);
  const bool hooked =
      find(real_allocate, "_ZN3tsl12BFCAllocator11AllocateRawEmmRKNS_20AllocationAttributesE") &&
      find(real_release, "_ZN3tsl12BFCAllocator13DeallocateRawEPv") &&
      find(memory_type_of, "_ZNK3tsl12BFCAllocator13GetMemoryTypeEv") &&
      replace(data, real_release, release) && replace(data, real_allocate, allocate);
  return hooked ? Offer::hooked : Offer::unknown_version;
}

}  // namespace leakline::pools
