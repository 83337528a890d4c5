// Decides whether the evidence puts a leak's fault in installed code, and in which call.
#pragma once

#include "report/analyze/findings/evidence.h"

namespace leakline {

// It needs what add_keepers() has taken from the looks, and the decisions on growth.
void add_suspects(const Job& job, std::vector<Evidence>& all);

// Gives the finding its suspect, and moves its blame to the call that was given the objects.
void add_suspect_to_finding(const Job& job, const std::vector<const Evidence*>& group,
                            Finding& finding);

}  // namespace leakline
