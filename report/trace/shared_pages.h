// Finds the pages that several of a job's processes have, so that its memory counts each once.
#pragma once

#include "report/trace/ledger.h"

namespace leakline {

// Each process's Reading::discount, which is what an older one of them has too; -1 if it has ended.
// This takes milliseconds for each process, so ration it.
std::vector<float> read_discounts(const std::vector<Identity>& processes);

}  // namespace leakline
