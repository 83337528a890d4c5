#include "report/trace/stacks.h"

#include <algorithm>
#include <bit>

#include "interpose/format/hash.h"

namespace leakline {

// The slot of an equal node, or else the empty one where it belongs.
uint32_t& Stacks::slot_for(const StackNode& node) {
  for (size_t at = hash_of(uint64_t{node.caller} << 32 | node.source, node.place);; ++at) {
    uint32_t& slot = node_index_[at & (node_index_.size() - 1)];
    if (slot == 0 || nodes_[slot] == node) return slot;
  }
}

void Stacks::reserve_index(size_t nodes) {
  if (2 * nodes <= node_index_.size()) return;
  node_index_.assign(std::bit_ceil(2 * nodes), 0);
  for (uint32_t id = 1; id < nodes_.size(); ++id) slot_for(nodes_[id]) = id;
}

void Stacks::adopt(Ledger& ledger) {
  std::vector<bool> needed(ledger.nodes.size());
  for (const Cell& cell : ledger.cells) needed[cell.stack] = needed[cell.during] = true;
  for (size_t node = needed.size(); node-- > 1;) {
    if (needed[node]) needed[ledger.nodes[node].caller] = true;
  }

  std::vector<uint32_t> source_ids;
  for (const Source& source : ledger.sources) {
    const auto [found, added] = source_index_.try_emplace(source, sources_.size());
    if (added) sources_.push_back(source);
    source_ids.push_back(found->second);
  }

  reserve_index(nodes_.size() + std::ranges::count(needed, true));
  std::vector<uint32_t> node_ids(ledger.nodes.size());
  for (size_t index = 1; index < ledger.nodes.size(); ++index) {
    if (!needed[index]) continue;
    const StackNode& local = ledger.nodes[index];
    const StackNode node = {node_ids[local.caller], source_ids[local.source], local.place};
    uint32_t& slot = slot_for(node);
    if (slot == 0) {
      slot = nodes_.size();
      nodes_.push_back(node);
    }
    node_ids[index] = slot;
  }
  for (Cell& cell : ledger.cells) {
    cell.stack = node_ids[cell.stack];
    cell.during = node_ids[cell.during];
  }
  ledger.nodes = std::vector<StackNode>();
  ledger.sources = std::vector<Source>();
}

}  // namespace leakline
