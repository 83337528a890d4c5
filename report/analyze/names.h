// Folds the names of many resources into a few patterns.
#pragma once

#include <string>
#include <vector>

#include "report/model/report.h"

namespace leakline {

// Groups names that differ only in numbers or random suffixes, largest group first. The pattern has
// a `*` for each part that varies within its group, so a single name stays itself.
std::vector<NameGroup> group_names(const std::vector<std::string>& names);

}  // namespace leakline
