#include "report/read/stacks.h"

#include "interpose/tables/hash.h"

namespace leakline {

size_t Stacks::Hash::operator()(const Key& key) const {
  return mix(0, key.caller_and_source, key.place);
}

void Stacks::adopt(Ledger& ledger) {
  std::vector<bool> needed(ledger.nodes.size());
  for (const Cell& cell : ledger.cells) needed[cell.stack] = true;
  for (size_t node = needed.size(); node-- > 1;) {
    if (needed[node]) needed[ledger.nodes[node].caller] = true;
  }

  std::vector<uint32_t> source_ids;
  for (const Source& source : ledger.sources) {
    const auto [found, added] = source_index_.try_emplace(source, sources_.size());
    if (added) sources_.push_back(source);
    source_ids.push_back(found->second);
  }

  std::vector<uint32_t> node_ids(ledger.nodes.size());
  for (size_t index = 1; index < ledger.nodes.size(); ++index) {
    if (!needed[index]) continue;
    const StackNode& local = ledger.nodes[index];
    const StackNode node = {node_ids[local.caller], source_ids[local.source], local.place};
    const auto [found, added] = node_index_.try_emplace(
        {uint64_t{node.caller} << 32 | node.source, node.place}, nodes_.size());
    if (added) nodes_.push_back(node);
    node_ids[index] = found->second;
  }
  for (Cell& cell : ledger.cells) cell.stack = node_ids[cell.stack];
  ledger.nodes = std::vector<StackNode>();
  ledger.sources = std::vector<Source>();
}

}  // namespace leakline
