// Which of a running process's resources a look should follow.
#pragma once

#include "report/analyze/job/job.h"
#include "report/keepers/recorded_blocks.h"
#include "report/keepers/targets.h"

namespace leakline {

// The bar is lower than a finding's, so that one look also serves the findings that come later.
struct RisingLine {
  std::map<Ref, double> cells;  // with how far each rose
  Amount held;
  bool is_pool = false;  // they are a library's mappings
};

std::vector<RisingLine> rising_lines(const Job& job, int process, Tick since);

// A fair sample of what they hold. `earlier` is a listing from a moment before, which tells what
// lasts.
std::vector<Target> targets_of(const std::vector<RisingLine>& lines, const Ledger& ledger,
                               const std::vector<RecordedBlock>& earlier,
                               const std::vector<RecordedBlock>& blocks);

}  // namespace leakline
