// Recognises the mistakes for which there is advice, by the types and names on a keeper's path.
#pragma once

#include "report/keepers/holder.h"
#include "report/model/keeper.h"

namespace leakline {

// What the holder itself makes certain, or else the trunk below it.
std::optional<Hint> hint_of(const Graph& graph, const Holder& holder);
// What one step from a holder towards its contents makes certain.
std::optional<Hint> hint_in(const Graph& graph, const Edge& step);

}  // namespace leakline
