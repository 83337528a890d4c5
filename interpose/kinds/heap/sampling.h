// Poisson sampling by bytes, as pure functions. We cannot link to libm.
#pragma once

#include <bit>
#include <cstdint>

#include "interpose/format/hash.h"

namespace leakline::sampling {

// In (0, 1).
constexpr double uniform(uint64_t& state) {
  state += 0x9E3779B97F4A7C15;
  return (static_cast<double>(mix(state, std::rotl(state, 32), state) >> 12) + 0.5) / 0x1p52;
}

constexpr double natural_log(double value) {
  const auto bits = std::bit_cast<uint64_t>(value);
  const int exponent = static_cast<int>(bits >> 52) - 1023;
  const auto mantissa = std::bit_cast<double>(bits << 12 >> 12 | uint64_t{1023} << 52);
  const double ratio = (mantissa - 1) / (mantissa + 1);
  double series = 0;
  for (int power = 15; power > 0; power -= 2) series = series * ratio * ratio + 1.0 / power;
  return exponent * 0.6931471805599453 + 2 * ratio * series;
}

// 1 - exp(-x), by a series for x/256 and eight doublings.
constexpr double chance_within(double x) {
  if (x > 20) return 1;
  const double small = x / 256;
  double chance = small * (1 - small / 2 * (1 - small / 3 * (1 - small / 4 * (1 - small / 5))));
  for (int doubling = 0; doubling < 8; ++doubling) chance *= 2 - chance;
  return chance;
}

// The block that reaches this many bytes is the next sample.
constexpr uint64_t next_gap(uint64_t interval, uint64_t& state) {
  return static_cast<uint64_t>(-natural_log(uniform(state)) * static_cast<double>(interval)) + 1;
}

// How many blocks a sample stands for. Rounding at random keeps the estimate unbiased.
constexpr uint64_t weight(uint64_t bytes, uint64_t interval, uint64_t& state) {
  const double chance = chance_within(static_cast<double>(bytes) / static_cast<double>(interval));
  return static_cast<uint64_t>(1 / chance + uniform(state));
}

// Auto mode may spend a burst on captures, which lets small programs stay exact, and after that a
// small share of the time that passes.
inline constexpr int64_t kBurstNs = 32'000'000;
inline constexpr int64_t kRunNsPerSpentNs = 400;

// The extra cost of a rare sample, which finds our code and data out of the CPU's cache.
constexpr int64_t cold_cost_ns(uint64_t weight) { return weight >= 16 ? 700 : 0; }

// The sampling interval for the time that is left in the budget. It is 0, meaning every block,
// until the burst is nearly spent. Then it rises as the balance falls, and so settles where
// captures use time as fast as the budget earns it.
constexpr uint64_t interval_for_balance(int64_t balance_ns, uint64_t longest) {
  constexpr int64_t kHalvings = 14;
  constexpr int64_t kNsPerHalving = kBurstNs / 12 / kHalvings;
  const int64_t halvings = balance_ns <= 0 ? 0 : balance_ns / kNsPerHalving;
  return halvings >= kHalvings ? 0 : longest >> halvings;
}

}  // namespace leakline::sampling
