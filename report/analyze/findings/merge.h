// Makes one finding of all the evidence that has one cause.
#pragma once

#include "report/analyze/findings/time_left.h"

namespace leakline {

// The evidence that leads a group comes first in it.
std::vector<Group> group_by_cause(const std::vector<Evidence>& all);

Finding merge(const Job& job, const Group& group);

}  // namespace leakline
