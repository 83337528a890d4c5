#include "interpose/kinds/heap/sampling.h"

#include <cmath>
#include <random>

#include "tests/unit/catch.h"

namespace leakline::sampling {
namespace {

constexpr uint64_t kInterval = 512 << 10;
constexpr uint64_t kShort = 1024;  // an interval that takes few blocks to test

// The heap hooks' use of the functions: a sample is weighed by the interval that drew it.
class Sampler {
 public:
  Sampler(uint64_t seed, uint64_t interval) : state_(hash_of(seed)) { restart(interval); }

  // How many blocks this one stands for.
  uint64_t allocate(uint64_t bytes, uint64_t next_interval) {
    if (bytes < countdown_) {
      countdown_ -= bytes;
      return 0;
    }
    const uint64_t blocks = interval_ == 0 ? 1 : weight(bytes, interval_, state_);
    restart(next_interval);
    return blocks;
  }

 private:
  void restart(uint64_t interval) {
    interval_ = interval;
    countdown_ = interval == 0 ? 0 : next_gap(interval, state_);
  }

  uint64_t state_;
  uint64_t interval_ = 0;
  uint64_t countdown_ = 0;
};

// `estimate(seed)` returns its share of the truth. The mean must be within four standard errors of
// 1, and those must be small enough for that to mean something.
template <class Estimate>
void check_unbiased(Estimate estimate) {
  constexpr int kSeeds = 1000;
  double sum = 0;
  double squares = 0;
  for (int seed = 0; seed < kSeeds; ++seed) {
    const double error = estimate(seed) - 1;
    sum += error;
    squares += error * error;
  }
  const double margin = 4 * std::sqrt(squares) / kSeeds;
  CHECK(margin < 0.02);
  CHECK(std::abs(sum / kSeeds) <= margin);
}

TEST_CASE("the logarithm and the exponential agree with libm", "[sampling]") {
  for (int step = -53 * 16; step <= 8 * 16; ++step) {
    const double x = std::exp2(step / 16.0);
    CAPTURE(x);
    REQUIRE(std::abs(natural_log(x) - std::log(x)) < 1e-8);
    REQUIRE(std::abs(chance_within(x) / -std::expm1(-x) - 1) < 1e-8);
  }
}

TEST_CASE("gaps between samples are exponential", "[sampling]") {
  constexpr int kDraws = 400'000;
  uint64_t state = 0;
  std::array<int, 10> deciles{};
  for (int draw = 0; draw < kDraws; ++draw) {
    const double gap = static_cast<double>(next_gap(kInterval, state)) / kInterval;
    ++deciles.at(static_cast<size_t>(-std::expm1(-gap) * 10));
  }
  for (const int count : deciles) CHECK(count == Approx(kDraws / 10.0).epsilon(0.02));
}

TEST_CASE("estimates are unbiased for blocks of any size", "[sampling]") {
  const uint64_t bytes = GENERATE(8, 100, 700, kShort, 3000, 100 * kShort);
  CAPTURE(bytes);
  const uint64_t blocks = 200 + 100 * kShort / bytes;
  check_unbiased([&](int seed) {
    Sampler sampler(seed, kShort);
    uint64_t counted = 0;
    for (uint64_t i = 0; i < blocks; ++i) counted += sampler.allocate(bytes, kShort);
    return static_cast<double>(counted) / static_cast<double>(blocks);
  });
}

TEST_CASE("estimates stay unbiased while the interval moves", "[sampling]") {
  // Of two lines that take turns, either may be the one that leaks.
  const int leaking = GENERATE(0, 1);
  constexpr std::array<uint64_t, 2> kBytes = {200, 3000};
  constexpr int kRounds = 10'000;
  check_unbiased([&](int seed) {
    Sampler sampler(seed, 0);
    uint64_t counted = 0;
    // As in auto mode, each sample spends from the balance, so the interval depends on them.
    int64_t balance = kBurstNs / 10;
    for (int call = 0; call < 2 * kRounds; ++call) {
      balance += call % 5000 == 0 ? kBurstNs / 20 : 100;
      const uint64_t blocks =
          sampler.allocate(kBytes.at(call % 2), interval_for_balance(balance, 8192));
      if (blocks != 0) balance = std::max<int64_t>(balance - 5000, 0);
      if (call % 2 == leaking) counted += blocks;
    }
    return static_cast<double>(counted) / kRounds;
  });
}

TEST_CASE("each estimate of a 1 GiB heap is within 10%", "[sampling]") {
  for (int seed = 0; seed < 10; ++seed) {
    std::minstd_rand random(seed + 1);
    Sampler sampler(seed, kInterval);
    uint64_t estimate = 0;
    for (uint64_t held = 0; held < 1 << 30;) {
      const uint64_t bytes = 16 + random() % 4096;
      held += bytes;
      estimate += bytes * sampler.allocate(bytes, kInterval);
    }
    CHECK(static_cast<double>(estimate) == Approx(1 << 30).epsilon(0.1));
  }
}

TEST_CASE("the interval rises as the budget is spent", "[sampling]") {
  uint64_t previous = interval_for_balance(kBurstNs, kInterval);
  CHECK(previous == 0);
  for (int64_t balance = kBurstNs; balance >= -kBurstNs; balance -= kBurstNs / 500) {
    const uint64_t interval = interval_for_balance(balance, kInterval);
    REQUIRE(interval >= previous);
    previous = interval;
  }
  CHECK(previous == kInterval);
}

}  // namespace
}  // namespace leakline::sampling
