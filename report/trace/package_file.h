// The packages that a job's files belonged to as it ran. They are a file of JSON in the trace
// folder.
#pragma once

#include <map>

#include "report/base/files.h"
#include "report/model/suspect.h"
#include "report/trace/folder.h"

namespace leakline {

using PackagesByFile = std::map<std::string, Package>;

// Does nothing if the job has such a file already, or the folder cannot be written.
void save_packages(const fs::path& folder, uint64_t job, const PackagesByFile& packages);

void read_packages(const fs::path& folder, const JobFilter& jobs, PackagesByFile& packages,
                   std::vector<std::string>& problems);

}  // namespace leakline
