// From a job to its report.
#pragma once

#include "report/analyze/findings/evidence.h"

namespace leakline {

// The first two read no native library's symbols, which for PyTorch take 200 MB. The page also
// splits its charts, and shows sites at other moments than the last.
enum class Detail : uint8_t { without_stacks, without_libraries, plain, for_page };

// `top` is how many sites of each kind to list besides those of findings; 0 for all.
Report analyze(Job& job, Thresholds thresholds, size_t top, Detail detail = Detail::plain);

}  // namespace leakline
