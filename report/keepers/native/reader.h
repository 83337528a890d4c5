// Reads what native code has: binaries' variables, threads' stacks, and the blocks that pointers
// lead to. Any word of these may be a pointer.
#pragma once

#include "report/keepers/heap_reader.h"
#include "report/keepers/recorded_blocks.h"

namespace leakline {

class NativeReader final : public HeapReader {
 public:
  // `recorded` has the heap's blocks, as far as a trace knows them.
  NativeReader(ProcessMemory& memory, const format::Guide& guide, Names& names,
               std::span<const RecordedBlock> recorded,
               std::function<bool(const std::string& path)> is_own_file)
      : memory_(memory),
        guide_(guide),
        names_(names),
        recorded_(recorded),
        is_own_file_(std::move(is_own_file)) {}

  void add_roots(Edges& out) override;
  void add_frames(Edges& out) override;
  // Nothing unless a block that is in use seems to be there.
  std::optional<Object> object_at(Address pointer) override;
  void add_edges(const Node& from, Edges& out) override;
  uint64_t bytes_of(const Node& node) override { return node.size; }

 private:
  std::optional<Extent> pymalloc_block_at(Address pointer);
  std::optional<Extent> chunk_at(Address pointer);
  std::optional<Extent> block_at(Address pointer);
  // The class of a C++ object with virtual methods; otherwise the empty name.
  NameId class_of(Address block);
  // Whether a large block is worth reading, by a look at two places in it.
  bool may_hold_pointers(Extent block);
  void add_variables(const Region& image, Edges& out);
  // False unless its class is known to own a buffer.
  bool add_data_of(const Node& block, Edges& out);
  void scan(Extent extent, uint64_t from, Edges& out);

  ProcessMemory& memory_;
  const format::Guide& guide_;
  Names& names_;
  std::span<const RecordedBlock> recorded_;
  std::function<bool(const std::string& path)> is_own_file_;
  std::unordered_map<Address, NameId> classes_;
};

}  // namespace leakline
