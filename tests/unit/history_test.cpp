#include "interpose/ledger/history.h"

#include <random>
#include <vector>

#include "tests/unit/catch.h"

namespace leakline::ledger {
namespace {

using format::FloorChange;
using format::Tick;
using Steps = std::vector<FloorChange>;
using Level = std::pair<float, float>;

Level level_at(const Steps& changes, Tick tick) {
  const auto after = std::ranges::upper_bound(changes, tick, {}, &FloorChange::tick);
  return after == changes.begin() ? Level() : Level(after[-1].count, after[-1].bytes);
}

Level lowest_in(const Steps& changes, Tick begin, Tick end) {
  Level lowest = level_at(changes, begin);
  for (Tick tick = begin; tick < end; ++tick) {
    const auto [count, bytes] = level_at(changes, tick);
    lowest = {std::min(lowest.first, count), std::min(lowest.second, bytes)};
  }
  return lowest;
}

Steps coarsened(const Steps& changes, Tick now) {
  Steps coarse(2 * changes.size());
  coarse.resize(coarsen(changes, now, coarse.data()));
  return coarse;
}

std::vector<Tick> edges_of_windows(Tick now) {
  std::vector<Tick> edges = {0};
  while (edges.back() <= now)
    edges.push_back(edges.back() + format::window_width(edges.back(), now));
  return edges;
}

Steps random_steps(unsigned seed, Tick now) {
  std::mt19937 random(seed);
  const Tick longest_gap = (1 + seed % 40) * (1 + now / 1024);
  Steps changes;
  for (Tick tick = random() % 4; tick < now; tick += 1 + random() % longest_gap) {
    changes.push_back({tick, static_cast<float>(random() % 4), static_cast<float>(random() % 4)});
  }
  return changes;
}

TEST_CASE("a coarser history has the lowest value of each window", "[history]") {
  const Tick now = GENERATE(100, 256, 1000, 5000);
  const std::vector<Tick> edges = edges_of_windows(now);
  for (unsigned seed = 0; seed < 40; ++seed) {
    CAPTURE(now, seed);
    const Steps changes = random_steps(seed, now);
    const Steps coarse = coarsened(changes, now);
    REQUIRE(coarse.size() <= edges.size());
    for (size_t i = 0; i + 1 < edges.size(); ++i) {
      if (level_at(coarse, edges[i]) != lowest_in(changes, edges[i], edges[i + 1]))
        FAIL("at " << i);
    }
    for (size_t i = 0; i < coarse.size(); ++i) {
      const bool in_order = i == 0 || coarse[i - 1].tick < coarse[i].tick;
      if (!std::ranges::binary_search(edges, coarse[i].tick) || !in_order) FAIL("change " << i);
    }
  }
}

TEST_CASE("a sawtooth coarsens to a level floor and a leak to a rising one", "[history]") {
  constexpr Tick kNow = 1000;  // when windows are 8 ticks wide
  Steps sawtooth;
  Steps leak;
  for (Tick tick = 0; tick <= 64; ++tick) {
    const auto tooth = static_cast<float>(tick % 8);
    sawtooth.push_back({tick, tooth, tooth});
    leak.push_back({tick, tooth + static_cast<float>(tick), 0});
  }
  CHECK(coarsened({}, kNow).empty());
  CHECK(std::ranges::max(coarsened(sawtooth, kNow), {}, &FloorChange::bytes).bytes == 0);
  CHECK(level_at(coarsened(leak, kNow), 39).first == 32);
}

TEST_CASE("the windows of any life are few, and its last ten seconds are sharp", "[history]") {
  constexpr auto kTenSeconds = static_cast<Tick>(10 / format::kTickSeconds);
  for (Tick now = 1; now < INT32_MAX; now += 1 + now / 37) {
    const std::vector<Tick> edges = edges_of_windows(now);
    const auto recent = edges.end() - std::ranges::upper_bound(edges, now - kTenSeconds);
    if (edges.size() > format::kMostWindows + 1 || (now > kTenSeconds && recent < 10))
      FAIL(edges.size() << " edges at " << now << ", of which " << recent << " are recent");
    // A merged window must never be split again.
    const std::vector<Tick> earlier = edges_of_windows(now - 1 - now / 40);
    for (const Tick edge : edges) {
      if (edge < earlier.back() && !std::ranges::binary_search(earlier, edge))
        FAIL(edge << " is new at " << now);
    }
  }
}

TEST_CASE("thinned samples stay close together where they are recent", "[history]") {
  constexpr Tick kGap = 120;
  Steps samples;
  for (Tick now = kGap; now < 3600 / format::kTickSeconds; now += kGap) {
    if (samples.size() == format::kMaxPulses)
      samples.erase(samples.begin() +
                    static_cast<ptrdiff_t>(format::least_needed<FloorChange>(samples)));
    samples.push_back({now});
  }
  const Tick now = samples.back().tick;
  CHECK(samples.front().tick == kGap);
  CHECK(now - samples.end()[-6].tick <= 6 * kGap);
  for (size_t i = 1; i < samples.size(); ++i)
    CHECK(samples[i].tick - samples[i - 1].tick < now / 16);
}

}  // namespace
}  // namespace leakline::ledger
