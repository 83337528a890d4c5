#include "report/analyze/job/ray.h"

#include "report/analyze/job/stack_facts.h"
#include "report/base/words.h"
#include "report/knowledge/ray.h"

namespace leakline {
namespace {

// A job that starts its own cluster has Ray's processes among its descendants.
bool is_of_a_cluster(const Process& process) {
  return std::ranges::any_of(process.command, [](const std::string& word) {
    return file_name(word) == kRaylet || word.ends_with(kRayWorkerScript);
  });
}

}  // namespace

void add_ray(const Trace& trace, const Selection& selection, const Suppressions& suppressions,
             ProcessTree& tree, Complaints& problems) {
  for (Process& process : tree.processes) {
    if (tree.images[process.id] == nullptr) continue;
    const auto titles = trace.ray_titles.find(tree.images[process.id]->ledger.identity.id);
    if (titles != trace.ray_titles.end()) process.ray_titles = titles->second;
  }
  if (trace.follows_ray || selection.is_ray_node ||
      std::ranges::any_of(tree.processes, is_of_a_cluster))
    return;
  const std::vector<bool> joins_ray = stacks_under(trace.stacks, Sign::joins_ray);
  for (const Process& process : tree.processes) {
    const Image* image = tree.images[process.id];
    if (image == nullptr || process.is_left_out ||
        std::ranges::none_of(image->ledger.cells,
                             [&](const Cell& cell) { return joins_ray[cell.stack]; }))
      continue;
    const Rule* excuse = suppressions.match_untraced(kRayTitlePrefix);
    excuse != nullptr
        ? tree.excuses.push_back(excuse)
        : problems.add(
              "it is a Ray driver, and its workers were not traced; run it on a node of the "
              "cluster, under leakline run --ray or leakline check --ray",
              process);
  }
}

}  // namespace leakline
