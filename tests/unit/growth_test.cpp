#include <array>
#include <numeric>

#include "report/analyze/decide/decide.h"
#include "report/analyze/timeline/floors.h"
#include "tests/unit/catch.h"
#include "tests/unit/growth_shapes.h"

namespace leakline::shapes {
namespace {

struct NamedShape {
  const char* name;
  Shape shape;
  bool leaks;
};

constexpr std::array<NamedShape, 9> kShapes = {{
    {"steady", steady, true},
    {"stepped", stepped, true},
    {"late-starting", late, true},
    {"under a sawtooth", under_sawtooth, true},
    {"plateau", plateau, false},
    {"sawtooth", sawtooth, false},
    {"slowing warm-up", warm_up, false},
    {"noise", noise, false},
    {"one or two jumps", jumps, false},
}};

Outcome outcome_of(const Life& life, Bound bound = Bound::unknown) {
  Outcome worst = Outcome::level;
  for (const Growth& growth : worst_of_each_line({life}, {}))
    worst = std::max(worst, decide(growth, bound).outcome);
  return worst;
}

TEST_CASE("each shape has at most 2% false alarms, or 5% of leaks that pass", "[growth]") {
  constexpr int kRuns = 500;
  for (const NamedShape& shape : kShapes) {
    for (const bool sampled : {false, true}) {
      int wrong = 0;
      for (uint64_t seed = 0; seed < kRuns; ++seed) {
        Dice dice(2 * seed + (sampled ? 1 : 0));
        Timing timing = any_timing(dice, sampled);
        const Curve curve = shape.shape(dice, timing);
        const Outcome outcome = outcome_of(simulate(curve, timing, dice));
        wrong += (shape.leaks ? outcome < Outcome::undecided : outcome == Outcome::growing) ? 1 : 0;
      }
      INFO(shape.name << (sampled ? ", sampled" : ", exact"));
      CHECK(100.0 * wrong / kRuns <= (shape.leaks ? 5 : 2));
    }
  }
}

// A process of that many seconds, in the library's windows. Its one line holds `mebibytes(time)`.
Life life_with(double seconds, const Curve& mebibytes) {
  Life life{.starts = starts_of(window_edges(static_cast<Tick>(seconds / format::kTickSeconds))),
            .end = seconds,
            .teardown = seconds};
  Line& line = life.lines.emplace_back(Line{.key = 2, .kind = Kind::mmap, .loop = 2});
  for (const double start : life.starts) line.bytes.floors.push_back(kMiB * mebibytes(start));
  return life;
}

Life& with_loop(Life& life, double from, double to, Work work = Work::none) {
  Activity& loop = life.activities.emplace_back(Activity{.loop = 2, .line = 3, .work = work});
  for (const double start : life.starts) loop.units.push_back(start >= from && start < to ? 1 : 0);
  return life;
}

TEST_CASE("one curve means what the program's phases say", "[growth]") {
  Life life = life_with(20, [](double time) { return 30 * std::min(time, 10.0); });
  SECTION("it trained and then did something else") {
    CHECK(outcome_of(with_loop(with_loop(life, 0, 10, Work::trains), 10, 20, Work::infers)) ==
          Outcome::growing);
    CHECK(outcome_of(life, Bound::fits) == Outcome::filling);
    CHECK(outcome_of(life, Bound::too_high) == Outcome::growing);
  }
  SECTION("it loaded and then trained") {
    CHECK(outcome_of(with_loop(with_loop(life, 0, 10), 10, 20, Work::trains)) ==
          Outcome::stopped_growing);
  }
  SECTION("its loop went on") {
    CHECK(outcome_of(with_loop(life, 0, 20, Work::trains)) == Outcome::stopped_growing);
  }
  SECTION("neither phase is known") {
    CHECK(outcome_of(with_loop(with_loop(life, 0, 10), 10, 20)) == Outcome::undecided);
  }
  SECTION("the process waited") {
    for (const double start : life.starts) life.effort.push_back(std::min(start, 10.0));
    CHECK(outcome_of(life) == Outcome::undecided);
  }
  SECTION("the process ran on and acquired nothing") {
    life.effort = life.starts;
    CHECK(outcome_of(life) == Outcome::stopped_growing);
  }
}

TEST_CASE("what the program released is part of the peak, unless it trained", "[growth]") {
  Life life = life_with(20, [](double time) { return time < 10 ? 30 * time : 0; });
  CHECK(outcome_of(life) == Outcome::released);
  CHECK(outcome_of(with_loop(life, 0, 10, Work::trains)) == Outcome::growing);
}

TEST_CASE("a leak is sure as soon in the hundredth hour as in the first minute", "[growth]") {
  const auto seconds_until_sure = [](double onset) {
    for (int halves = 1; halves < 200; ++halves) {
      const double now = halves / 2.0;
      // The line has warmed up at the start.
      Life life = life_with(onset + now, [&](double time) {
        return (time > 0 ? 50 : 0) + std::max(time - onset, 0.0);
      });
      life.is_running = true;
      const std::vector<Growth> found = worst_of_each_line({with_loop(life, 0, INFINITY)}, {});
      if (!found.empty() && decide(found[0]).outcome == Outcome::growing &&
          found[0].lasted >= kWarnAfter) {
        CHECK(found[0].rise.per_second == Approx(kMiB).epsilon(0.1));
        return now;
      }
    }
    return 100.0;
  };
  const double at_once = seconds_until_sure(1);
  CHECK(at_once <= kWarnAfter + 1);
  for (const double onset : {300.0, 3600.0, 100 * 3600.0, 3000 * 3600.0})
    CHECK(seconds_until_sure(onset) <= at_once + 2);
}

std::vector<Rise> rises_in(const Series& series, double least) {
  Levels seconds(series.floors.size());
  std::iota(seconds.begin(), seconds.end(), 0);
  return find_rises(seconds, seconds, series, least);
}

Series ramp(size_t windows, double step) {
  Series series;
  for (size_t i = 0; i < windows; ++i) series.floors.push_back(step * static_cast<double>(i));
  return series;
}

TEST_CASE("a rise has its amount, its rate, its windows and its release", "[growth]") {
  Series series = ramp(61, 10);
  series.floors.insert(series.floors.begin(), 29, 0.0);
  series.floors.resize(100, 0);
  const Rise rise = rises_in(series, 16).at(0);
  CHECK(rise.amount == 600);
  CHECK(rise.per_second == Approx(10));
  CHECK(rise.first == 29);
  CHECK(rise.last == 89);
  CHECK(rise.released == 90);
}

TEST_CASE("what came at one stroke stays out of the rate", "[growth]") {
  Series series = ramp(100, 1);
  for (size_t i = 5; i < 100; ++i) series.floors[i] += 5000;
  CHECK(rises_in(series, 16).at(0).per_second == Approx(1));
}

TEST_CASE("one long pause does not excuse a long level tail", "[growth]") {
  Life life = life_with(7, [](double time) {
    return 2 * ((time > 0 ? 1 : 0) + std::floor(std::clamp(time - 1.7, 0.0, 1.6) / 0.4));
  });
  CHECK(outcome_of(with_loop(with_loop(life, 1.7, 3.4), 3.6, 7)) < Outcome::growing);
}

TEST_CASE("a moment of the same line's work after a short leak does not level it", "[growth]") {
  Life life = life_with(2, [](double time) { return 10 * std::min(time, 1.5); });
  CHECK(outcome_of(with_loop(life, 0, 2)) == Outcome::growing);
}

TEST_CASE("a brief steady tail does not hide the climb before it", "[growth]") {
  for (const double bend : {0.15, 0.2, 0.25}) {
    const Life life = life_with(0.4, [&](double time) {
      return 76 * std::min(time / bend, 1.0) + 22 * std::max(time - bend, 0.0) / (0.4 - bend);
    });
    const Growth growth = worst_of_each_line({life}, {}).at(0);
    CHECK(decide(growth).outcome == Outcome::undecided);
    CHECK(growth.rise.amount == Approx(98 * kMiB).epsilon(0.1));
  }
}

TEST_CASE("a square root is steady, and a logarithm is not", "[growth]") {
  CHECK(outcome_of(life_with(10, [](double time) { return 100 * std::sqrt(time); })) ==
        Outcome::growing);
  CHECK(outcome_of(life_with(10, [](double time) { return 100 * std::log1p(9 * time); })) ==
        Outcome::undecided);
}

TEST_CASE("growth must reach the threshold and exceed the sampling error", "[growth]") {
  Series series = ramp(17, 1);
  CHECK(rises_in(series, 16).size() == 1);
  CHECK(rises_in(series, 17).empty());
  series.noise = 6;
  CHECK(rises_in(series, 1).empty());
}

TEST_CASE("a library's mappings count by the pages that it has touched", "[growth]") {
  const auto outcome_with = [](Author author, double mebibytes, double touched_share) {
    Life life = life_with(30, [&](double time) { return mebibytes * time / 30; });
    Line& line = life.lines.front();
    line.author = author;
    for (const double bytes : line.bytes.floors) line.resident.push_back(touched_share * bytes);
    return outcome_of(life);
  };
  CHECK(outcome_with(Author::native_library, 20, 0.03) == Outcome::level);
  CHECK(outcome_with(Author::native_library, 20, 0.9) == Outcome::growing);
  CHECK(outcome_with(Author::native_library, 2000, 0) == Outcome::growing);
  CHECK(outcome_with(Author::user, 20, 0) == Outcome::growing);
}

TEST_CASE("any series is survived", "[growth]") {
  CHECK(rises_in({}, 1).empty());
  for (uint64_t seed = 0; seed < 3000; ++seed) {
    Dice dice(seed);
    Series series{{}, dice.chance(0.5) ? 0 : dice.scale(1e-3, 1e19)};
    const double size = dice.scale(1, 1e18);
    double level = dice.chance(0.5) ? 0 : 1e18;
    for (auto left = static_cast<int>(dice.scale(1, 128)); left > 0; --left)
      series.floors.push_back(level += size * std::floor(dice.between(-1.3, 3)));
    for (const Rise& rise : rises_in(series, 0)) {
      if (rise.first >= rise.last || rise.last >= series.floors.size() || !(rise.amount > 0) ||
          !std::isfinite(rise.per_second))
        FAIL("seed " << seed);
    }
  }
}

}  // namespace
}  // namespace leakline::shapes
