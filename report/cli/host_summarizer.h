// Keeps this host's summary in the trace folder, for a job that has parts elsewhere. It covers all
// the host's jobs in that folder, since ranks that are traced one by one still share memory.
#pragma once

#include "report/cli/assessment.h"
#include "report/hosts/summary.h"

namespace leakline::cli {

class HostSummarizer {
 public:
  explicit HostSummarizer(Selection job);

  // `own` is of our job alone.
  [[nodiscard]] bool is_needed(const Assessment& own) const;
  // These throw std::runtime_error.
  void after_round(Session& session, const Assessment& own);
  void conclude(Session& session, const Assessment& own);

 private:
  [[nodiscard]] std::set<uint64_t> jobs_on_host() const;
  [[nodiscard]] Selection selection_of(const std::set<uint64_t>& jobs) const;
  [[nodiscard]] fs::file_time_type last_written() const;
  void write(const Session& session, std::set<uint64_t> jobs, const Assessment& whole,
             bool is_final);

  Selection job_;
  fs::path path_;
  fs::file_time_type seen_;  // when the summary was last written, as of our last round
  size_t findings_ = 0;      // of our job at that round
};

// As conclude(), but a failure is only a warning.
void save_last_summary(Session& session, const Selection& job, const Assessment& own);

}  // namespace leakline::cli
