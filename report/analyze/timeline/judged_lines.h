// The cells that are judged together.
#pragma once

#include "report/analyze/job/job.h"

namespace leakline {

// Python's arenas serve every line alike, so they are judged together.
inline constexpr LineKey kArenas = 1;

// The cells that share a kind, a line and any device, by process.
struct JudgedLine {
  Kind kind;
  LineKey line;
  std::map<int, std::vector<const Cell*>> cells;
};

// Whether the process is judged by what it holds over time. A tool is not, and neither is one that
// the pytest plugin has judged test by test.
bool is_judged_over_time(const Job& job, int process);

// What the JVM takes for its own work, such as for its compilers and its collector.
bool is_jvms_own(const Job& job, int process, const Cell& cell);

// Whether a cycle collector releases most of what it acquires, again and again.
bool waits_in_cycles(const Cell& cell);

// Leaves out the runtimes' own warm-up, and what the CUDA driver keeps for itself other than heap.
std::vector<JudgedLine> gather_judged_lines(const Job& job);

}  // namespace leakline
