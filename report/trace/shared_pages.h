// Finds the pages that several of a job's processes have, so that its memory counts each once.
#pragma once

#include "report/trace/ledger.h"

namespace leakline {

// Each process's Reading::discount, which is the memory that an older one of these processes has
// too; -1 if it has ended. This takes milliseconds for each process, so call it under a TimeBudget.
std::vector<float> read_discounts(const std::vector<Identity>& processes);

}  // namespace leakline
