// A leak that slows its own loop, against curves that look like it. All are sampled anew each time.
#include <cmath>
#include <functional>
#include <random>

#include "report/analyze/verdicts/own_clock.h"
#include "tests/unit/catch.h"

namespace leakline {
namespace {

// `curve` goes from 0 to 1 as the loop does. The errors are those of 400 blocks in auto mode.
int found_in_200_runs(const std::function<double(double)>& curve) {
  constexpr double kTop = 100;
  std::mt19937_64 random(1);
  std::normal_distribution<double> error(0, kTop / 28);
  int found = 0;
  for (int run = 0; run < 200; ++run) {
    Series series{std::vector<double>(run % 20), 10, kTop / 14};
    for (int interval = 1; interval <= 80; ++interval) {
      const double level = curve(interval / 80.0);
      series.floors.push_back(std::max(kTop * level + std::sqrt(level) * error(random), 0.0));
    }
    found += find_root_growth(series, kTop / 2) ? 1 : 0;
  }
  return found;
}

TEST_CASE("growth as a square root shows through the sampling error", "[detector]") {
  CHECK(found_in_200_runs([](double time) { return std::sqrt(time); }) >= 180);
}

TEST_CASE("a plateau or a warm-up is no square root", "[detector]") {
  const double scale = GENERATE(0.05, 0.1, 0.2, 0.25);
  CHECK(found_in_200_runs([&](double time) { return 1 - std::exp(-time / scale); }) <= 2);
  CHECK(found_in_200_runs([&](double time) { return std::min(time / (3 * scale), 1.0); }) <= 2);
}

TEST_CASE("a sawtooth is no square root", "[detector]") {
  for (int period = 3; period < 60; ++period) {
    for (int length = 64; length < 128; ++length) {
      Series series{{}, 10, 0};
      for (int interval = 0; interval < length; ++interval)
        series.floors.push_back(interval % period);
      CHECK_FALSE(find_root_growth(series, 1));
    }
  }
}

}  // namespace
}  // namespace leakline
