#include "report/render/flame_tree.h"

#include <algorithm>
#include <map>

#include "report/render/describe.h"

namespace leakline {
namespace {

int64_t width_of(const Report& report, const Site& site, FlameView view) {
  const auto weight = [&](Amount amount) { return weight_of(site.kind, amount); };
  if (report.since) return view == FlameView::growth ? weight(site.amount) : 0;
  if (view == FlameView::peak) return weight(site.at_peak);
  if (view == FlameView::end) return weight(shown_amount(report, site));
  return std::max(weight(site.grown), site.is_import ? 0 : weight(site.since_start));
}

struct Branch {
  FlameNode node;
  size_t depth = 0;
  std::vector<const Site*> sites;

  void add(const Site* site, int64_t weight) {
    node.weight += std::min(weight, INT64_MAX - node.weight);
    sites.push_back(site);
  }
};

}  // namespace

std::vector<FlameNode> flame_tree(const Report& report, Kind kind, FlameView view,
                                  const std::function<size_t(FrameId)>& label_of,
                                  const std::function<bool(const FlameNode&)>& admit) {
  std::vector<Branch> waiting(1);
  for (const Site& site : report.sites) {
    if (site.kind == kind && !site.reserved && width_of(report, site, view) > 0) {
      waiting.front().add(&site, width_of(report, site, view));
    }
  }
  if (waiting.front().sites.empty()) return {};

  const auto weight = [](const Branch& branch) { return branch.node.weight; };
  std::vector<FlameNode> nodes;
  while (!waiting.empty()) {
    std::ranges::pop_heap(waiting, {}, weight);
    const Branch branch = std::move(waiting.back());
    waiting.pop_back();
    if (!nodes.empty() && !admit(branch.node)) break;
    nodes.push_back(branch.node);

    std::map<size_t, Branch> children;
    for (const Site* site : branch.sites) {
      if (branch.depth >= site->stack.size()) continue;
      children[label_of(site->stack[site->stack.size() - 1 - branch.depth])].add(
          site, width_of(report, *site, view));
    }
    for (auto& [label, child] : children) {
      child.node.parent = nodes.size() - 1;
      child.node.label = label;
      child.depth = branch.depth + 1;
      waiting.push_back(std::move(child));
      std::ranges::push_heap(waiting, {}, weight);
    }
  }
  return nodes;
}

}  // namespace leakline
