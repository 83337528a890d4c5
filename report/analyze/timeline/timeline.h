// Turns a job's cells and pulses into a Recording, and remembers what each of its lines stands for.
#pragma once

#include "report/analyze/timeline/judged_lines.h"
#include "report/analyze/timeline/pools.h"
#include "report/analyze/timeline/resident.h"

namespace leakline {

struct LineCells {
  std::vector<const Cell*> cells;
  std::string library;  // if they are its mappings
};

struct ProcessTimeline {
  int process = 0;
  std::vector<Tick> edges;
  std::vector<LineCells> lines;  // in the order of its Life's
  ResidentParts resident;
};

struct Timeline {
  Recording recording;
  std::vector<ProcessTimeline> processes;  // in the same order
};

// It leaves out the lines that never held `least` in count or in bytes, which is nearly all.
Timeline timeline_of(const Job& job, const std::vector<JudgedLine>& judged, Amount least);

// A life with no lines, for growth that belongs to the whole job from `from` to `to` seconds.
Life life_of_job(const Job& job, double from, double to);

}  // namespace leakline
