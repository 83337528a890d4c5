#include "interpose/ledger/history.h"

#include <random>
#include <vector>

#include "tests/unit/catch.h"

namespace leakline::ledger {
namespace {

using format::Step;
using format::Tick;
using Steps = std::vector<Step>;
using Level = std::pair<float, float>;

Level level_at(const Steps& steps, Tick tick) {
  const auto after = std::ranges::upper_bound(steps, tick, {}, &Step::tick);
  return after == steps.begin() ? Level() : Level(after[-1].count, after[-1].bytes);
}

Level lowest_in(const Steps& steps, Tick begin, Tick end) {
  Level lowest = level_at(steps, begin);
  for (Tick tick = begin; tick < end; ++tick) {
    const auto [count, bytes] = level_at(steps, tick);
    lowest = {std::min(lowest.first, count), std::min(lowest.second, bytes)};
  }
  return lowest;
}

Steps coarsened(const Steps& steps, Tick width) {
  Steps coarse(2 * steps.size());
  coarse.resize(coarsen(steps, width, coarse.data()));
  return coarse;
}

Steps random_steps(unsigned seed) {
  std::mt19937 random(seed);
  const Tick longest_gap = 1 + seed % 40;
  Steps steps;
  for (Tick tick = random() % 4; tick < 256; tick += 1 + random() % longest_gap) {
    steps.push_back({tick, static_cast<float>(random() % 4), static_cast<float>(random() % 4)});
  }
  return steps;
}

TEST_CASE("a coarser history has the lowest value of each interval", "[history]") {
  const Tick width = GENERATE(1, 2, 8, 64);
  for (unsigned seed = 0; seed < 80; ++seed) {
    CAPTURE(width, seed);
    const Steps steps = random_steps(seed);
    const Steps coarse = coarsened(steps, width);
    REQUIRE(coarse.size() <= steps.back().tick / width + 2);
    for (Tick begin = 0; begin < 256 + 2 * width; begin += width) {
      if (level_at(coarse, begin) != lowest_in(steps, begin, begin + width)) FAIL("at " << begin);
    }
    for (size_t i = 0; i < coarse.size(); ++i) {
      const Tick tick = coarse[i].tick;
      const bool in_order = i == 0 || coarse[i - 1].tick < tick;
      const bool changes = tick == 0 || level_at(coarse, tick - 1) != level_at(coarse, tick);
      if (tick % width != 0 || !in_order || !changes) FAIL("step " << i);
    }
  }
}

TEST_CASE("a sawtooth coarsens to nothing and a leak to a rising floor", "[history]") {
  Steps sawtooth;
  Steps leak;
  for (Tick tick = 0; tick <= 64; ++tick) {
    const auto tooth = static_cast<float>(tick % 8);
    sawtooth.push_back({tick, tooth, tooth});
    leak.push_back({tick, tooth + static_cast<float>(tick), 0});
  }
  CHECK(coarsened({}, 8).empty());
  CHECK(coarsened(sawtooth, 8).empty());
  CHECK(coarsened(leak, 8).size() == 8);
  CHECK(level_at(coarsened(leak, 8), 39).first == 32);
}

TEST_CASE("the timeline never has more than its number of intervals", "[history]") {
  for (const Tick now : {0U, 127U, 128U, 255U, 256U, 1'000'000U, UINT32_MAX}) {
    CAPTURE(now);
    CHECK(now / format::interval_width(now) < 1U << format::kIntervalBits);
    CHECK(now - format::interval_start(now) < format::interval_width(now));
  }
}

}  // namespace
}  // namespace leakline::ledger
