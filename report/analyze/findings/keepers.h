// Adds to the evidence what the looks into the running job have found.
#pragma once

#include "report/analyze/findings/evidence.h"

namespace leakline {

// For a holder that has a maximum length, it also tells whether that much will fit.
void add_keepers(const Job& job, std::vector<Evidence>& all);

// One sentence for each obstacle that kept a look from finding the keeper of a growing finding.
std::vector<std::string> obstacles_to_looks(const Job& job, const std::vector<Finding>& findings);

}  // namespace leakline
