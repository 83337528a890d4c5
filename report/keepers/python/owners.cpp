#include "report/keepers/python/owners.h"

#include "report/keepers/python/pymalloc.h"

namespace leakline {

std::map<Address, Address> find_owners(ProcessMemory& memory, PythonReader& reader,
                                       const std::vector<Address>& blocks) {
  constexpr size_t kEnough = 128;
  constexpr uint64_t kMostPools = 1 << 17;
  constexpr uint64_t kMostBytes = 128 << 20;
  const int minor = reader.python.layout.minor;
  std::map<Address, Address> owners;
  uint64_t pools = 0;
  uint64_t bytes = 0;
  for (const Region& region : memory.regions()) {
    if (!region.is_writable || !region.name.empty()) continue;
    const uint64_t step = pymalloc::pool_bytes(minor);
    for (Address pool = (region.begin + step - 1) / step * step; pool < region.end; pool += step) {
      if (!memory.may_be_written(pool)) continue;
      if (owners.size() >= kEnough || ++pools > kMostPools || bytes > kMostBytes) return owners;
      const uint64_t size = pymalloc::block_bytes(memory, minor, pool);
      if (size == 0) continue;
      bytes += step;
      const std::vector<Address> words = memory.read_array<Address>(pool, step / kWord);
      for (size_t at = pymalloc::kPoolHeader; at < step; at += kWord) {
        if (!std::ranges::binary_search(blocks, words[at / kWord])) continue;
        const Address begin = pool + at - (at - pymalloc::kPoolHeader) % size;
        if (const auto object = reader.object_in({begin, size}))
          owners[words[at / kWord]] = *object;
      }
    }
  }
  return owners;
}

}  // namespace leakline
