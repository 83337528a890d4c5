// Finds the runs in a trace folder that were killed before they could report, as `leakline run` is
// when the kernel ends a whole container.
#pragma once

#include "report/cli/session.h"

namespace leakline::cli {

// Says that a job's report is still to come. It is a file that stays locked while we live.
class PendingReport {
 public:
  // Where the file cannot be made, no later run will know of this one.
  PendingReport(const fs::path& folder, uint64_t job);
  ~PendingReport();
  PendingReport(const PendingReport&) = delete;
  PendingReport& operator=(const PendingReport&) = delete;

 private:
  fs::path path_;
  std::optional<Descriptor> file_;
};

// Prints the report of the last such run, and forgets them all. Throws std::runtime_error.
void report_on_predecessor(Session& session, const fs::path& folder);

}  // namespace leakline::cli
