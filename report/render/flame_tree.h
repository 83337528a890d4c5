// The tree behind a flame graph, cut down to a size that a web page can carry.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "report/model/report.h"

namespace leakline {

struct FlameNode {
  size_t parent = 0;  // an earlier node; node 0 is the root, and has no label
  size_t label = 0;
  int64_t weight = 0;  // includes the children, also those that were left out
};

enum class FlameView : uint8_t { growth, peak, end };
inline constexpr std::array<std::string_view, 3> kFlameViews = {"growth", "peak", "end"};

// Merges the stacks of one kind, outermost frame first, where `label_of` gives them equal labels.
// Nodes are added widest first, for as long as `admit` agrees.
std::vector<FlameNode> flame_tree(const Report& report, Kind kind, FlameView view,
                                  const std::function<size_t(FrameId)>& label_of,
                                  const std::function<bool(const FlameNode&)>& admit);

}  // namespace leakline
