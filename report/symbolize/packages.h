// Which Python distribution has installed a file, and its version.
#pragma once

#include "report/trace/package_file.h"

namespace leakline {

class Packages {
 public:
  // What the trace has saved comes first. This machine's metadata gives a version only if it was
  // installed before `started`, which is nothing for a job that ran elsewhere.
  Packages(PackagesByFile saved, std::optional<int64_t> started_unix_ns)
      : known_(std::move(saved)), started_unix_ns_(started_unix_ns) {}

  // "cpython" for the standard library, and no name for a file that Python has not installed.
  const Package& of(const std::string& file);

  [[nodiscard]] const PackagesByFile& known() const { return known_; }

 private:
  [[nodiscard]] Package look_up(const std::string& file) const;

  PackagesByFile known_;
  std::optional<int64_t> started_unix_ns_;
};

}  // namespace leakline
