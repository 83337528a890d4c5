// What the job's first process prints as it ends. Blocks until the report is out. Needs a side
// stack.
#pragma once

namespace leakline {

void print_exit_report();

}  // namespace leakline
