// The files that tell of a job's part in a Ray cluster.
#pragma once

#include "report/trace/folder.h"

namespace leakline {

// The driver writes these two: see report/ray/leakline_ray/collector.py.
inline constexpr std::string_view kRayNodeListSuffix = ".ray";
inline constexpr std::string_view kRayNodeSummarySuffix = ".node";

// By the id of a worker's ledger, the actor or the tasks that it was seen to run.
using RayTitles = std::map<uint64_t, std::vector<std::string>>;

// A folder that cannot be written is left as it is.
void save_ray_titles(const fs::path& folder, uint64_t job, uint64_t process,
                     const std::vector<std::string>& titles);
void read_ray_titles(const fs::path& folder, const JobFilter& jobs, RayTitles& titles,
                     std::vector<std::string>& problems);

// A sentence for each node whose workers were not wholly followed. Once the driver has ended, that
// includes each node from which it had no last summary.
std::vector<std::string> read_ray_gaps(const fs::path& folder, const JobFilter& jobs,
                                       bool has_driver_ended);

}  // namespace leakline
