#include "report/watch/warnings.h"

#include "tests/unit/catch.h"

namespace leakline {
namespace {

Report report_with_lines(int lines) {
  Report report;
  report.processes.emplace_back();
  for (int line = 0; line < lines; ++line) {
    report.frames.emplace_back().line = line + 1;
    report.findings.push_back({.kinds = {Kind::heap}, .blame = line, .processes = {0}});
  }
  return report;
}

// The seconds at which a steady leak is warned of, if it is judged every second from its third.
std::vector<int> warning_times(double lifetime, int until) {
  Report report = report_with_lines(1);
  Warnings warnings;
  std::vector<int> times;
  for (int second = 3; second < until; ++second) {
    report.findings[0].rising_for = report.seconds = second;
    report.findings[0].seconds_to_limit = lifetime - second;
    for (const Warnings::Due due : warnings.update(report).due) {
      CHECK(due.is_new == times.empty());
      times.push_back(second);
    }
  }
  return times;
}

TEST_CASE("a steady leak is warned of once, and again whenever its time has halved", "[warnings]") {
  CHECK(warning_times(1e9, 5000) == std::vector{10});
  CHECK(warning_times(170, 170) == std::vector{10, 90, 130, 150, 160, 165});
}

TEST_CASE("a job that has only the time for a checkpoint is warned at once", "[warnings]") {
  CHECK(warning_times(12, 12) == std::vector{3});
  CHECK(warning_times(35, 35).front() == 5);
}

TEST_CASE("each leak gets its warning, even if two have keepers that look alike", "[warnings]") {
  Report report = report_with_lines(2);
  for (Finding& finding : report.findings) {
    finding.keeper = {{"logs", "[…]"}, "list"};
    finding.rising_for = 20;
  }
  Warnings warnings;
  CHECK(warnings.update(report).due.size() == 2);
  CHECK(warnings.update(report).due.empty());
}

TEST_CASE("a warning is withdrawn once its line is explained, and settled at the end",
          "[warnings]") {
  Report report = report_with_lines(1);
  report.findings[0].rising_for = report.seconds = 20;
  Warnings warnings;
  REQUIRE(warnings.update(report).due.size() == 1);
  CHECK(warnings.settle(report).empty());

  Report later = report_with_lines(1);
  later.findings.clear();
  later.seconds = 21;
  CHECK(warnings.update(later).withdrawn.empty());
  later.explanations.push_back(
      {.cause = Cause::stopped_growing, .blame = 0, .ground = "it levelled off"});
  CHECK(warnings.update(later).withdrawn.at(0).ground == "it levelled off");
  CHECK(warnings.sure().empty());
  CHECK(warnings.update(later).withdrawn.empty());
  CHECK(warnings.settle(later).at(0).warned_at == 20);

  // The next warning about that line has to wait twice as long.
  report.seconds = 60;
  report.findings[0].rising_for = 15;
  CHECK(warnings.update(report).due.empty());
  report.findings[0].rising_for = 20;
  CHECK(warnings.update(report).due.at(0).is_new);
}

}  // namespace
}  // namespace leakline
