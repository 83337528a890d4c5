// The most of something that a job may hold.
#pragma once

#include "report/model/assessment.h"

namespace leakline {

struct Budget {
  enum class When : uint8_t { at_the_end, ever };

  // From an option's value, such as fd=100 or heap=2G. Throws UsageError.
  static Budget parse(When when, const std::string& text);

  void check(const Assessment& job, GateResult& gate) const;

  When when;
  std::optional<Kind> kind;  // unset for the job's memory
  bool in_bytes;
  int64_t most;
};

}  // namespace leakline
