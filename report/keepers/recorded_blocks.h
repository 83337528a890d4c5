// Reads the library's tables of blocks from outside, so that the process need not pause or even
// run. interpose/tables/ and interpose/record/block_map.h define their layouts.
#pragma once

#include "interpose/format/guide.h"
#include "report/keepers/process_memory.h"

namespace leakline {

// A heap block, a pool's block, a mapping, the id of a thread, or a sampled object of the JVM or
// Julia.
struct RecordedBlock {
  Address begin = 0;
  uint64_t bytes = 0;
  format::Ref cell = 0;
  uint32_t weight = 1;  // how many a sample stands for
  bool is_heap = false;

  auto operator<=>(const RecordedBlock&) const = default;
};

// In order of address. Past `most` blocks it keeps only those of the cells that are wanted.
std::vector<RecordedBlock> read_recorded_blocks(ProcessMemory& memory, const format::Guide& guide,
                                                size_t most,
                                                const std::function<bool(format::Ref)>& is_wanted);

}  // namespace leakline
