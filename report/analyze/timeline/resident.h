// A process's resident memory over the windows of its life, split by what it is.
#pragma once

#include "report/analyze/job/job.h"
#include "report/analyze/timeline/recording.h"

namespace leakline {

// All are empty for a process that took no pulse. Start-up and shutdown are left out of them.
struct ResidentParts {
  Series whole;  // anonymous and shared, without our own tables
  Series unused_by_allocator;
  std::map<Pool, Series> unused_by_pools;
  Series file_pages;
  Series unexplained;  // anonymous memory that is none of the above, and no block or mapping
  Levels most_heap;
};

ResidentParts resident_parts_of(const Job& job, int process, const std::vector<Tick>& edges);

}  // namespace leakline
