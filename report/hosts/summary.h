// One host's part of a job, judged where its binaries and /proc are, and cut to a bounded size.
#pragma once

#include "report/base/files.h"
#include "report/model/assessment.h"

namespace leakline {

inline constexpr std::string_view kHostSummarySuffix = ".summary";

struct Summary {
  // How many sites of each kind it lists besides those of findings.
  static constexpr size_t kTop = 10;

  std::string host;
  std::set<uint64_t> jobs;
  uint64_t judging = 0;   // a hash of the options that it was judged with
  bool is_final = false;  // the processes had ended
  Assessment assessment;
};

// Keeps what a summary has room for, with the text of the lines that its findings blame.
Assessment reduced(const Assessment& whole);

std::string serialize(const Summary& summary);
// Every index in the result is in range. Throws Unreadable.
Summary parse_summary(std::string_view text);
Summary read_summary(const fs::path& path);

}  // namespace leakline
