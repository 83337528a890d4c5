// A big program may fork dozens of workers, and new ones at each epoch. If each took the same share
// of the time for samples and chores as their parent, together they would cost far more than it.
#pragma once

#include <cstdint>

namespace leakline {

// By how much this process's budgets are divided. A forked child inherits it.
inline constinit int64_t budget_divisor = 1;

// For a forked child of a process that has had to sample.
inline constexpr int64_t kWorkersBudgetDivisor = 8;

}  // namespace leakline
