// The file of --summary-file. It is written in place, since Kubernetes mounts its termination log.
#pragma once

#include "report/model/report.h"

namespace leakline::cli {

class VerdictFile {
 public:
  // Says there that the job has no verdict yet. Throws UsageError.
  explicit VerdictFile(const std::string& path);

  // Throws std::system_error.
  void publish(const Report& report) const;

 private:
  void write(std::string text) const;

  std::string path_;
};

}  // namespace leakline::cli
