// The stacks of all processes in one tree, so that equal stacks are equal numbers.
#pragma once

#include <map>
#include <unordered_map>

#include "report/read/ledger_file.h"

namespace leakline {

class Stacks {
 public:
  // Renumbers the stacks of the ledger's cells, and empties its own nodes and sources.
  void adopt(Ledger& ledger);

  [[nodiscard]] const std::vector<StackNode>& nodes() const { return nodes_; }
  [[nodiscard]] const std::vector<Source>& sources() const { return sources_; }

 private:
  struct Key {
    uint64_t caller_and_source;
    uint64_t place;
    bool operator==(const Key&) const = default;
  };
  struct Hash {
    size_t operator()(const Key& key) const;
  };

  std::vector<StackNode> nodes_ = {{}};
  std::vector<Source> sources_ = {{}};
  std::unordered_map<Key, uint32_t, Hash> node_index_;
  std::map<Source, uint32_t> source_index_ = {{{}, 0}};
};

}  // namespace leakline
