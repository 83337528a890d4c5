// The stacks of all processes in one tree, so that equal stacks are equal numbers.
#pragma once

#include <map>

#include "report/trace/ledger.h"

namespace leakline {

class Stacks {
 public:
  // Renumbers the stacks of the ledger's cells, and empties its own nodes and sources.
  void adopt(Ledger& ledger);

  [[nodiscard]] const std::vector<StackNode>& nodes() const { return nodes_; }
  [[nodiscard]] const std::vector<Source>& sources() const { return sources_; }

 private:
  uint32_t& slot_for(const StackNode& node);
  void reserve_index(size_t nodes);

  std::vector<StackNode> nodes_ = {{}};
  std::vector<Source> sources_ = {{}};
  // Open addressing over nodes_, with 0 for empty. Allocating for each of a million nodes would
  // take a third of the report's time.
  std::vector<uint32_t> node_index_;
  std::map<Source, uint32_t> source_index_ = {{{}, 0}};
};

}  // namespace leakline
