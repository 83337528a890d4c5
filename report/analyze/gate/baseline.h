// The findings of an earlier run, by function and file. They are saved in the trace folder while
// the binaries are at hand, since a rebuild takes the names with it.
#pragma once

#include <map>

#include "report/base/files.h"
#include "report/model/report.h"

namespace leakline {

class Baseline {
 public:
  Baseline() = default;
  explicit Baseline(const Report& report);

  // Nothing if the folder has no saved findings. Throws UsageError, naming the file.
  static std::optional<Baseline> load(const fs::path& folder);
  // Keeps what was saved for that job before. A folder that cannot be written is left as it is.
  void save(const fs::path& folder, uint64_t job) const;

  // The indexes of the findings that are new, or worse by more than a quarter.
  [[nodiscard]] std::vector<size_t> regressions(const Report& report) const;

 private:
  // Function, file name, reason and unit.
  using Key = std::array<std::string, 4>;
  // The sum over some jobs. A folder has a job for each rank that was traced by itself.
  struct Size {
    int64_t sum = 0;
    size_t jobs = 1;
  };

  static std::map<Key, int64_t> measure(const Report& report, const Finding& finding);
  static std::map<Key, Size> measure(const Report& report);
  static double largest_sum(std::vector<Size> sizes, size_t jobs);

  std::map<Key, std::vector<Size>> sizes_;
};

}  // namespace leakline
