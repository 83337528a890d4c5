// The layout of the pools from which CPython serves its small objects.
#pragma once

#include "report/keepers/process_memory.h"

namespace leakline::pymalloc {

inline constexpr size_t kPoolHeader = 48;

constexpr uint32_t pool_bytes(int minor) { return minor <= 9 ? 4 << 10 : 16 << 10; }

// The size of each of the pool's blocks; 0 if no pool starts there. A pool's header ends with its
// size class, the offset of its next unused block, and the offset of its last block.
inline uint32_t block_bytes(ProcessMemory& memory, int minor, Address pool) {
  const auto [size_class, next, last] = memory.read<std::array<uint32_t, 3>>(pool + 36);
  const uint32_t bytes = (size_class + 1) * 16;
  return size_class < 32 && last == pool_bytes(minor) - bytes && next <= pool_bytes(minor) ? bytes
                                                                                           : 0;
}

}  // namespace leakline::pymalloc
