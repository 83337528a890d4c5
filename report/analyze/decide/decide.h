// The policy: what a line's growth means. docs/detector.md has it as a table.
#pragma once

#include "report/analyze/measure/growth.h"

namespace leakline {

// The mildest comes first.
enum class Outcome : uint8_t { level, released, stopped_growing, filling, undecided, growing };

// What a look has found of the maximum length of a line's keeper.
enum class Bound : uint8_t { unknown, fits, too_high };

struct Decision {
  Outcome outcome = Outcome::level;
  std::string_view ground;     // a clause for the report
  std::string_view to_decide;  // what would settle it, if it is undecided
};

Decision decide(const Growth& growth, Bound bound = Bound::unknown);

// The worst growth of each line that is not level. Where single stacks of a line have a worse
// outcome than the line as a whole, their growth is returned in place of the line's.
std::vector<Growth> worst_of_each_line(const Recording& recording, Thresholds thresholds);

// The growth of bytes with no line, if a line that grew so would be a finding.
std::optional<Growth> lasting_growth(const Life& life, const Series& bytes, Thresholds thresholds);

}  // namespace leakline
