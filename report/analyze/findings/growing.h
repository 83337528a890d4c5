// Turns each line's growth into evidence, with the sites that it comes from.
#pragma once

#include "report/analyze/findings/evidence.h"

namespace leakline {

// For every outcome but `level`.
std::vector<Evidence> find_growing(const Job& job, const Timeline& timeline, Thresholds thresholds);

// Named segments pile up in the job even if each of their makers was short-lived.
std::optional<Evidence> find_growth_of_orphans(const Job& job, LineKey line,
                                               const std::vector<const HeldSegment*>& segments,
                                               Thresholds thresholds);

}  // namespace leakline
