#include "report/analyze/job/ranks.h"

#include <algorithm>

#include "report/analyze/job/stack_facts.h"

namespace leakline {

void forget_doubtful_ranks(const Trace& trace, ProcessTree& tree) {
  std::vector<Process>& processes = tree.processes;
  if (std::ranges::none_of(processes, [](const Process& each) { return each.rank.has_value(); }))
    return;
  const std::vector<bool> is_under_spawn = stacks_under(trace.stacks, Sign::runs_rank);
  const auto ledger_of = [&](int id) {
    return tree.images[id] == nullptr ? nullptr : &tree.images[id]->ledger;
  };
  const auto has_own_rank = [&](int id) {
    return ledger_of(id) != nullptr && ledger_of(id)->has_own_rank;
  };
  std::vector<bool> is_spawned(processes.size());
  std::vector<bool> is_doubtful(processes.size());
  for (const Process& process : processes) {
    const int origin = process.origin();
    const Ledger* ledger = ledger_of(process.id);
    if (origin >= process.id || !process.rank) continue;
    is_spawned[process.id] =
        ledger != nullptr && std::ranges::any_of(ledger->cells, [&](const Cell& cell) {
          return is_under_spawn[cell.stack];
        });
    // A rank's forked DataLoader workers have that function on their stacks too.
    const bool is_new_rank = is_spawned[process.id] && !is_spawned[origin];
    if (is_new_rank && !has_own_rank(process.id))
      is_doubtful[process.id] = is_doubtful[origin] = true;
    // Neither a launcher of ranks nor any wrapper above it is a rank.
    for (int below = process.id, above = origin; above < below;
         below = std::exchange(above, processes[above].origin())) {
      if ((is_new_rank || processes[above].rank != process.rank) && !has_own_rank(above))
        is_doubtful[above] = true;
    }
  }
  // A launcher's helpers inherit the rank of its task, which is not their own. One of its workers
  // may truly have the same number, though, so an equal rank is not enough to drop it.
  std::vector<std::optional<int>> ranks;
  for (Process& process : processes) {
    ranks.push_back(process.rank);
    const int origin = process.origin();
    const Ledger* ledger = ledger_of(process.id);
    if (origin < process.id && is_doubtful[origin] && ranks[origin] &&
        ranks[origin] == process.rank && !has_own_rank(process.id) &&
        (ledger == nullptr || ledger->has(format::kRankOfTask) || is_spawned[origin]))
      is_doubtful[process.id] = true;
    if (is_doubtful[process.id]) process.rank.reset();
  }
}

}  // namespace leakline
