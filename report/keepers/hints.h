// Recognises the mistakes for which there is advice, by the types and names on a keeper's path.
#pragma once

#include "report/keepers/holder.h"
#include "report/model/keeper.h"

namespace leakline {

// The hint that the holder itself proves, or else one that a step on the trunk below it proves.
std::optional<Hint> hint_of(const Graph& graph, const Holder& holder);
// The hint that one step from a holder towards its contents proves.
std::optional<Hint> hint_in(const Graph& graph, const Edge& step);

}  // namespace leakline
