// The C++ classes that own a buffer of numbers, whose size no header of malloc's tells: it may lie
// in a pool, in shared memory or on a GPU.
#pragma once

#include <array>
#include <cstddef>
#include <string_view>

namespace leakline {

struct BufferClass {
  std::string_view name;
  // The offsets of its fields.
  size_t data;
  size_t bytes;
  size_t device = 0;  // of a byte that is 0 for the host's memory; 0 if there is none
};

// The part of a tensor that has its storage and its autograd data. The rest has fields that are
// never set, and so keep the pointers of the block's earlier uses.
inline constexpr std::string_view kTensorClass = "c10::TensorImpl";
inline constexpr size_t kBytesOfTensorsPointers = 32;

inline constexpr auto kBufferClasses = std::to_array<BufferClass>({
    {"c10::StorageImpl", 16, 48, 40},
    {"arrow::PoolBuffer", 16, 32},
});

}  // namespace leakline
