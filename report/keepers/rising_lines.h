// Which of a running process's resources a look should follow.
#pragma once

#include "report/analyze/job/job.h"
#include "report/keepers/recorded_blocks.h"
#include "report/keepers/targets.h"

namespace leakline {

// A line whose floor has risen. The bar is lower than a finding's, so that one look also serves the
// findings that come later.
struct RisingLine {
  std::map<Ref, double> cells;  // with how far each rose
  Amount held;
  bool is_pool = false;        // they are a library's mappings
  bool is_of_objects = false;  // only the JVM's or Julia's objects can keep them
};

std::vector<RisingLine> rising_lines(const Job& job, int process, Tick since);

// A fair sample of the resources that the lines hold. `earlier` is a listing of the blocks from a
// moment before, which tells lasting blocks from temporaries.
std::vector<Target> targets_of(const std::vector<RisingLine>& lines, const Ledger& ledger,
                               const std::vector<RecordedBlock>& earlier,
                               const std::vector<RecordedBlock>& blocks);

}  // namespace leakline
