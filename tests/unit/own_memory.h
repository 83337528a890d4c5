#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <vector>

#include "interpose/sys/memory.h"

namespace leakline {

// What the tables have touched of the library's own memory.
inline size_t own_resident_bytes() {
  size_t pages = 0;
  for (const sys::Region& region : sys::own_regions()) {
    std::vector<unsigned char> resident(region.bytes / arch::kPage);
    if (mincore(pointer_to(region.begin), region.bytes, resident.data()) != 0) continue;
    pages += std::ranges::count_if(resident, [](unsigned char state) { return (state & 1) != 0; });
  }
  return pages * arch::kPage;
}

}  // namespace leakline
