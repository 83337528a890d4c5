#include "report/analyze/verdicts/doubling.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "tests/unit/catch.h"

namespace leakline {
namespace {

// A buffer that takes `pace` bytes a second from `start` until `stop`, in a life of 100 seconds.
struct FillingBuffer {
  double factor;
  double pace;
  double start;
  double stop;

  [[nodiscard]] double content(double seconds) const {
    return pace * (std::clamp(seconds, start, stop) - start);
  }

  [[nodiscard]] std::optional<Trend> verdict() const {
    Series series{{}, 100, 0};
    double size = 64;
    for (int second = 0; second < 100; ++second) {
      while (size < content(second)) size *= factor;
      series.floors.push_back(second < start ? 0 : size);
    }
    const auto found = find_doubling(series);
    if (!found || !found->keeps_filling(content(100) - content(found->last_step)))
      return std::nullopt;
    return found->trend;
  }
};

TEST_CASE("a doubling buffer leaks only while it goes on filling", "[detector]") {
  std::mt19937_64 random(1);
  const auto between = [&](double low, double high) {
    return std::uniform_real_distribution(low, high)(random);
  };
  int misses = 0;
  int false_alarms = 0;
  for (int run = 0; run < 1000; ++run) {
    FillingBuffer buffer{run % 2 == 0 ? 2 : 1.5, between(1e5, 1e8), between(0, 30), 100};
    const auto trend = buffer.verdict();
    if (!trend || std::abs(trend->per_second / buffer.pace - 1) > 0.2) ++misses;
    buffer.stop = between(buffer.start, 75);
    if (buffer.verdict()) ++false_alarms;
  }
  CHECK(misses <= 10);
  CHECK(false_alarms == 0);
}

TEST_CASE("equal steps are no doubling", "[detector]") {
  const int steps = GENERATE(3, 4, 5, 8);
  const double base = GENERATE(0, 0.3, 0.5, 1, 2);
  Series series{{}, 100, 0};
  for (int second = 0; second < 100; ++second)
    series.floors.push_back(1e6 * (base + std::floor(second * (steps + 1) / 100.0)));
  CHECK_FALSE(find_doubling(series));
}

}  // namespace
}  // namespace leakline
