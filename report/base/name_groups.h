// Folds the names of many resources into a few patterns.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace leakline {

// Names that differ only in their numbers, such as /job_*_data_*_0.
struct NameGroup {
  std::string pattern;
  int64_t count = 0;
};

// Groups names that differ only in numbers or random suffixes, largest group first. The pattern has
// a `*` for each part that varies within its group, so a single name stays itself.
std::vector<NameGroup> group_names(const std::vector<std::string>& names);

}  // namespace leakline
