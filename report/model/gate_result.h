// What the CI gate decides about a report.
#pragma once

#include <map>

#include "report/model/report.h"

namespace leakline {

// A test that passed and left something, and of which a second process could not tell more.
struct UnjudgedTest {
  std::string test;
  std::string why;
};

struct GateResult {
  static constexpr const char* kKnown = "known from the baseline";
  static constexpr const char* kToExempt =
      "to exempt it, mark it @pytest.mark.leakline(exempt=True)";

  std::vector<size_t> failing;            // indexes into Report::findings
  std::map<size_t, std::string> excused;  // why each of the others does not fail
  std::vector<Cause> failing_causes;
  std::vector<std::string> over_budget;   // a sentence for each budget that was exceeded
  std::vector<std::string> cannot_judge;  // a sentence for each reason
  std::vector<UnjudgedTest> unjudged_tests;
  std::vector<std::string> repeated_tests;
  // Tests that were not run again, since they left little and have effects that must not repeat.
  std::vector<std::string> spared_tests;

  // A leak that was found counts even where the rest cannot be judged.
  [[nodiscard]] int exit_code() const {
    if (!failing.empty() || !failing_causes.empty() || !over_budget.empty()) return 1;
    return cannot_judge.empty() && unjudged_tests.empty() ? 0 : 3;
  }
};

}  // namespace leakline
