// Adds to the evidence what the looks into the running job have found.
#pragma once

#include "report/analyze/findings/evidence.h"

namespace leakline {

// For a holder that has a maximum length, it also tells whether that much will fit.
void add_keepers(const Job& job, std::vector<Evidence>& all);

// A line for each reason that kept a look from telling us of a growing finding.
std::vector<std::string> obstacles_to_looks(const Job& job, const std::vector<Finding>& findings);

}  // namespace leakline
