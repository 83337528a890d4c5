// Finds the line that fills a container, when its buffer has no recorded stack yet.
#pragma once

#include <set>

#include "report/keepers/heap_walk.h"
#include "report/model/keeper.h"

namespace leakline {

// The user's source files that the walk has met.
std::set<std::string> users_sources(const HeapWalk& walk);

// The one line in those files that adds to a container of that name. Nothing if there are several.
// With a `root`, under which the files are read, the frame also has the text of its line.
std::optional<Frame> find_filler_in_source(const Keeper& keeper, const std::set<std::string>& files,
                                           const std::string& root = "");

}  // namespace leakline
