#include "report/analyze/verdicts/trend.h"

#include <array>
#include <cstdio>
#include <limits>

#include "tests/unit/catch.h"
#include "tests/unit/trend_shapes.h"

namespace leakline::shapes {
namespace {

struct NamedShape {
  const char* name;
  Shape shape;
  bool leaks;
};

constexpr std::array<NamedShape, 10> kShapes = {{
    {"steady", steady, true},
    {"stepped", stepped, true},
    {"late-starting", late, true},
    {"under a sawtooth", under_sawtooth, true},
    {"plateau", plateau, false},
    {"sawtooth", sawtooth, false},
    {"slowing warm-up", warm_up, false},
    {"noise", noise, false},
    {"one or two jumps", jumps, false},
    {"final burst", burst, false},
}};

double percent_wrong(const NamedShape& shape, bool sampled, int runs) {
  int wrong = 0;
  for (int seed = 0; seed < runs; ++seed) {
    Dice dice(2 * static_cast<uint64_t>(seed) + (sampled ? 1 : 0));
    Life life = any_life(dice, sampled);
    const Curve curve = shape.shape(dice, life);
    if (find_growth(simulate(curve, life, dice), kMiB).has_value() != shape.leaks) ++wrong;
  }
  return 100.0 * wrong / runs;
}

// A test of a few seconds on a machine that may be busy: slow imports, stalls, a slow exit.
int alarms_in_short_runs(const Curve& curve, double threshold) {
  int alarms = 0;
  for (uint64_t seed = 0; seed < 300; ++seed) {
    Dice dice(seed);
    const double imports = dice.scale(0.02, 5);
    const double loop = dice.between(3, 6);
    Life life;
    life.seconds = imports + loop + imports / 4;
    life.intervals = static_cast<size_t>(dice.between(32, 129));
    life.start_up = imports / life.seconds;
    life.idle = dice.between(0, std::min(1.0, imports / 4)) / life.seconds;
    life.teardown = imports / 4 / life.seconds - life.idle;
    life.stalls = static_cast<int>(dice.between(0, 6));
    if (find_growth(simulate(Curve(curve), life, dice), threshold)) ++alarms;
  }
  return alarms;
}

Series ramp(size_t intervals, double step, double seconds) {
  Series series{{}, seconds, 0};
  for (size_t i = 0; i < intervals; ++i) series.floors.push_back(step * static_cast<double>(i));
  return series;
}

TEST_CASE("the detector has at most 1% false alarms and 5% misses on each shape", "[trend]") {
  for (const NamedShape& shape : kShapes) {
    for (const bool sampled : {false, true}) {
      INFO(shape.name << (sampled ? ", sampled" : ", exact"));
      CHECK(percent_wrong(shape, sampled, 1000) <= (shape.leaks ? 5 : 1));
    }
  }
}

TEST_CASE("print the detector's error rates", "[.][detector-figures]") {
  for (const NamedShape& shape : kShapes) {
    const double exact = percent_wrong(shape, false, 10000);
    const double sampled = percent_wrong(shape, true, 10000);
    std::printf("| %s | %s | %.2f%% | %.2f%% |\n", shape.name, shape.leaks ? "miss" : "false alarm",
                exact, sampled);
    CHECK(std::max(exact, sampled) <= (shape.leaks ? 5 : 1));
  }
}

TEST_CASE("a short training loop gets the same verdict however it is timed", "[trend]") {
  CHECK(alarms_in_short_runs([](double x) { return std::floor(200 * x); }, 16) == 300);
  CHECK(alarms_in_short_runs([](double x) { return 90 + std::floor(200 * x); }, 16) == 300);
  CHECK(alarms_in_short_runs([](double x) { return kMiB * std::floor(25 * x); }, kMiB) == 300);
  const Curve epochs = [tooth = teeth_of(20, 20)](double x) {
    return kMiB * (31 * x + 100 * tooth(x));
  };
  CHECK(alarms_in_short_runs(epochs, kMiB) == 300);

  CHECK(alarms_in_short_runs([](double x) { return std::min(96.0, 240 * x); }, 1) == 0);
  CHECK(alarms_in_short_runs([](double x) { return 1 + static_cast<int>(220 * x) % 40; }, 1) == 0);
}

TEST_CASE("a trend gives the rise, its rate and its window", "[trend]") {
  Series series = ramp(61, 10, 100);
  series.floors.insert(series.floors.begin(), 29, 0.0);
  series.floors.resize(100, 0);
  const Trend trend = find_growth(series, 16).value_or(Trend{});
  CHECK(trend.rise == 600);
  CHECK(trend.per_second == Approx(10));
  CHECK(trend.first == 29);
  CHECK(trend.last == 89);
}

TEST_CASE("a warm-up jump stays out of the rate", "[trend]") {
  Series series = ramp(100, 1, 100);
  for (size_t i = 5; i < 100; ++i) series.floors[i] += 5000;
  CHECK(find_growth(series, 16).value_or(Trend{}).per_second == Approx(1));
}

TEST_CASE("growth must reach the threshold and exceed the sampling error", "[trend]") {
  Series series = ramp(17, 1, 10);
  CHECK(find_growth(series, 16));
  CHECK_FALSE(find_growth(series, 17));
  series.noise = 6;
  CHECK_FALSE(find_growth(series, 1));
}

TEST_CASE("eight intervals are enough, but less than a second is not", "[trend]") {
  CHECK(find_growth(ramp(8, 10, kShortestRun), 16));
  CHECK_FALSE(find_growth(ramp(8, 10, 0.99), 16));
}

TEST_CASE("a damaged series is survived", "[trend]") {
  CHECK_FALSE(find_growth({{}, 10, 0}, 1));
  CHECK_FALSE(find_growth({{1, 2, std::numeric_limits<double>::quiet_NaN(), 4, 5}, 10, 0}, 1));
  for (uint64_t seed = 0; seed < 3000; ++seed) {
    Dice dice(seed);
    Series series{{}, 10, dice.chance(0.5) ? 0 : dice.scale(1e-3, 1e19)};
    const double size = dice.scale(1, 1e18);
    double level = dice.chance(0.5) ? 0 : 1e18;
    for (auto left = static_cast<int>(dice.scale(1, 128)); left > 0; --left) {
      series.floors.push_back(level += size * std::floor(dice.between(-1.3, 3)));
    }
    if (const auto trend = find_growth(series, 0)) {
      REQUIRE((trend->first < trend->last && trend->last < series.floors.size()));
      REQUIRE((trend->rise > 0 && std::isfinite(trend->per_second)));
    }
  }
}

}  // namespace
}  // namespace leakline::shapes
