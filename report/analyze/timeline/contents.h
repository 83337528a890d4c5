// What a buffer holds that multiplies its size whenever it is full, as a std::vector does. Its
// sizes are too few to show a rise, but its contents grow step by step.
#pragma once

#include "report/analyze/timeline/recording.h"

namespace leakline {

// Empty unless the line is such a buffer. `anonymous` is the process's resident memory.
Levels contents_of_buffer(const Line& line, const Levels& seconds, const Levels& anonymous);

}  // namespace leakline
