// Puts paths through the graph into the words of the user's code.
#pragma once

#include "report/keepers/holder.h"
#include "report/model/keeper.h"

namespace leakline {

// Without Keeper::grown_at. Nothing if the path has no name that a user could search for.
std::optional<Keeper> name_keeper(const HeapWalk& walk, const std::vector<EdgeId>& into,
                                  const Holder& holder);

// The nearest cycle of garbage that leads to `node`: a type, and the steps back to it.
// Empty if there is none.
std::vector<std::string> name_cycle(const Graph& graph, const std::vector<EdgeId>& into,
                                    NodeId node);

// Whether the node is on a cycle.
bool leads_back(const Graph& graph, const std::vector<EdgeId>& into, NodeId node);

}  // namespace leakline
