// The lines that leaked in an earlier run. They are saved in the trace folder while the binaries
// and the source are at hand, since the names cannot be looked up after a rebuild or an edit.
#pragma once

#include "report/analyze/gate/line_sizes.h"
#include "report/base/files.h"
#include "report/model/difference.h"

namespace leakline {

class Baseline {
 public:
  // A leak is worse once it is this many times as large.
  static constexpr double kAllowance = 1.25;

  Baseline() = default;
  explicit Baseline(const Report& report);

  // Nothing if the folder has no saved findings. Throws UsageError, naming the file.
  static std::optional<Baseline> load(const fs::path& folder);
  // Keeps what was saved for that job before. A folder that cannot be written is left as it is.
  void save(const fs::path& folder, uint64_t job) const;

  // The indexes of the findings that have a line which is new, or worse by more than a quarter.
  [[nodiscard]] std::set<size_t> regressions(const Report& report) const;

  // A file of version 1 has none.
  [[nodiscard]] size_t count_lines() const;
  [[nodiscard]] std::vector<LeakChange> changes_to(const Baseline& later) const;

 private:
  using Sizes = std::vector<LeakSize>;  // one for each file that was saved

  [[nodiscard]] std::set<size_t> regressions_by_line(const Report& report) const;
  [[nodiscard]] std::set<size_t> regressions_by_function(const Report& report) const;

  std::map<LeakPlace, std::map<LeakLine, Sizes>> lines_;
  std::map<LeakPlace, Sizes> functions_;  // from files of version 1
};

}  // namespace leakline
