// From a job to its report.
#pragma once

#include <functional>

#include "report/analyze/findings/evidence.h"

namespace leakline {

// The first two read no native library's symbols, which for PyTorch take 200 MB. The page also
// splits its charts, and shows sites at other moments than the last.
enum class Detail : uint8_t { without_stacks, without_libraries, plain, for_page };

// It is given the report with its verdict, but no sites or curves yet.
using ChooseDetail = std::function<Detail(const Report&)>;

// `top` is how many sites of each kind to list besides those of findings; 0 for all.
Report analyze(Job& job, Thresholds thresholds, size_t top, const ChooseDetail& choose_detail);

}  // namespace leakline
