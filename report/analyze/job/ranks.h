// A process inherits its rank with its environment, also where that rank is not its own.
#pragma once

#include "report/analyze/job/process_tree.h"

namespace leakline {

// Clears the rank of each launcher, and of each worker that has only inherited its launcher's.
void forget_doubtful_ranks(const Trace& trace, ProcessTree& tree);

}  // namespace leakline
