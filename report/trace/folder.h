// Lists the files of a trace folder. All of these throw UsageError if there is no such folder, and
// std::runtime_error if it cannot be read.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "report/base/files.h"

namespace leakline {

// Those whose names end in `suffix`, in order. With a job, it leaves out the files that have
// another job's id in their names. Those of earlier releases have none.
std::vector<fs::path> files_in(const fs::path& folder, std::string_view suffix,
                               std::optional<uint64_t> job = {});

// A name that files_in() knows to be that job's.
std::string name_for_job(const std::string& stem, uint64_t job, std::string_view suffix);

// The snapshot folders, by number.
std::map<int, fs::path> snapshots_in(const fs::path& folder);

}  // namespace leakline
