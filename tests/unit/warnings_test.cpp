#include "report/watch/warnings.h"

#include <cmath>

#include "tests/unit/catch.h"

namespace leakline {
namespace {

// The seconds at which a job is warned of, if it is judged every second from its third.
std::vector<int> warning_times(const std::function<double(double)>& level_at, double room,
                               int until) {
  Report report;
  report.processes.emplace_back();
  report.frames.emplace_back();
  Finding& finding =
      report.findings.emplace_back(Finding{.kinds = {Kind::heap}, .blame = 0, .processes = {0}});
  Warnings warnings;
  std::vector<int> times;
  for (int second = 3; second < until; ++second) {
    report.seconds = second;
    finding.curve = {{report.seconds, level_at(second)}};
    finding.curve_per_second = level_at(second) / second;
    finding.seconds_to_limit = (room - level_at(second)) / finding.curve_per_second;
    for (const Warnings::Due due : warnings.update(report)) {
      CHECK(due.is_new == times.empty());
      times.push_back(second);
    }
  }
  return times;
}

TEST_CASE("a steady leak is warned of once, and again whenever its time has halved", "[warnings]") {
  const auto steady = [](double seconds) { return seconds; };
  CHECK(warning_times(steady, 1e9, 5000) == std::vector{13});
  CHECK(warning_times(steady, 173, 173) == std::vector{13, 93, 133, 153, 163, 168});
}

TEST_CASE("a job that would not outlive the wait is warned sooner", "[warnings]") {
  CHECK(warning_times([](double seconds) { return seconds; }, 12, 12) == std::vector{5});
}

TEST_CASE("growth that slows down or stops gets no warning", "[warnings]") {
  CHECK(warning_times([](double seconds) { return std::log(seconds); }, 1e9, 600).empty());
  CHECK(warning_times([](double seconds) { return std::min(seconds, 7.0); }, 1e9, 600).empty());
}

}  // namespace
}  // namespace leakline
