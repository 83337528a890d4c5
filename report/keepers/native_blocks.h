// Finds the bounds and the types of the blocks that native pointers lead to.
#pragma once

#include <optional>
#include <unordered_map>

#include "report/keepers/recorded_blocks.h"

namespace leakline {

struct Extent {
  Address begin = 0;
  uint64_t bytes = 0;
};

// A binary's writable variables, or a thread's stack.
struct NativeRoot {
  Extent extent;
  std::string binary;  // empty for a stack
  Address base = 0;    // at which the binary is loaded, or the thread's id
};

class NativeBlocks {
 public:
  NativeBlocks(ProcessMemory& memory, const format::Guide& guide,
               const std::vector<RecordedBlock>& recorded)
      : memory_(memory), guide_(guide), recorded_(recorded) {}

  // Nothing unless a block that is in use seems to be there.
  std::optional<Extent> block_at(Address pointer);
  // The class of a C++ object with virtual methods; otherwise empty.
  const std::string& class_of(Address block);
  // Whether a large block is worth reading, by a look at two places in it.
  bool may_hold_pointers(Extent block);

  std::vector<NativeRoot> roots();

 private:
  std::optional<Extent> pymalloc_block_at(Address pointer);
  std::optional<Extent> chunk_at(Address pointer);
  void add_variables(const Region& image, std::vector<NativeRoot>& roots);
  void add_stacks(std::vector<NativeRoot>& roots);

  ProcessMemory& memory_;
  const format::Guide& guide_;
  const std::vector<RecordedBlock>& recorded_;  // only the heap's
  std::unordered_map<Address, std::string> classes_ = {{0, ""}};
};

}  // namespace leakline
