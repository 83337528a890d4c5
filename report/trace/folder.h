// Lists the files of a trace folder. All of these throw UsageError if there is no such folder, and
// std::runtime_error if it cannot be read.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "report/base/files.h"

namespace leakline {

// Some of the jobs of a folder. The default is all of them.
class JobFilter {
 public:
  JobFilter() = default;
  // NOLINTBEGIN(google-explicit-constructor): a job's id stands for the filter of that job
  JobFilter(uint64_t job) : jobs_{job} {}
  JobFilter(std::optional<uint64_t> job) {
    if (job) jobs_.insert(*job);
  }
  // NOLINTEND(google-explicit-constructor)
  explicit JobFilter(std::set<uint64_t> jobs) : jobs_(std::move(jobs)) {}

  [[nodiscard]] bool admits_all() const { return jobs_.empty(); }
  [[nodiscard]] bool admits(uint64_t job) const { return jobs_.empty() || jobs_.contains(job); }

 private:
  std::set<uint64_t> jobs_;
};

// Those whose names end in `suffix`, in order, without the files that have another job's id in
// their names. Those of earlier releases have none.
std::vector<fs::path> files_in(const fs::path& folder, std::string_view suffix,
                               const JobFilter& jobs = {});

// Gives `read` the contents of each such file. One that fails costs a problem, and not the rest.
template <class Read>
void read_each(const fs::path& folder, std::string_view suffix, const JobFilter& jobs,
               std::vector<std::string>& problems, Read read) {
  for (const fs::path& path : files_in(folder, suffix, jobs)) {
    try {
      read(read_regular_file(path));
    } catch (const std::exception& why) {
      problems.push_back(cannot_read(path, why));
    }
  }
}

// The id in the name of a file with that suffix.
std::optional<uint64_t> job_in(std::string_view name, std::string_view suffix);

// A name that files_in() knows to be that job's.
std::string name_for_job(const std::string& stem, uint64_t job, std::string_view suffix);

// The snapshot folders, by number.
std::map<int, fs::path> snapshots_in(const fs::path& folder);

}  // namespace leakline
