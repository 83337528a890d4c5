// Finds the line that fills a container, when its buffer has no recorded stack yet.
#pragma once

#include "report/model/keeper.h"

namespace leakline {

// The one line in those files that adds to a container of that name. Nothing if there are several.
std::optional<Frame> find_filler_in_source(const Keeper& keeper,
                                           const std::vector<std::string>& files);

}  // namespace leakline
