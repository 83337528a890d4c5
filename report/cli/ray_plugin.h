// Sets up report/ray/leakline_ray for the job's drivers.
#pragma once

#include "report/cli/session.h"

namespace leakline::cli {

// After the job's other variables are set. Throws std::runtime_error.
void add_ray_plugin(const LaunchOptions& options, const Session& session, const fs::path& folder,
                    uint64_t job);

}  // namespace leakline::cli
