// Tells which parts of a job are in no trace.
#pragma once

#include "report/model/assessment.h"

namespace leakline {

// The names in one of Slurm's lists, such as "login,gpu[01-03,07]". It is empty for a list that is
// malformed or has more than 100,000 names.
std::vector<std::string> expand_node_list(std::string_view list);

// Whether the launchers tell of ranks or nodes that were not seen.
bool is_part_of_more(const Attendance& attendance);

// A sentence for each group of them.
std::vector<std::string> describe_absent(const Attendance& attendance);

}  // namespace leakline
