// Simulates the life of one allocation site, for testing the verdict on growth.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <random>
#include <utility>
#include <vector>

#include "report/analyze/timeline/recording.h"

namespace leakline::shapes {

inline constexpr double kMiB = 1 << 20;

// The standard distributions differ between libraries, and the documented figures should not.
class Dice {
 public:
  explicit Dice(uint64_t seed) : engine_(seed) {}
  double between(double low, double high) {
    return low + (high - low) * std::ldexp(static_cast<double>(engine_() >> 11), -53);
  }
  double scale(double low, double high) { return low * std::pow(high / low, between(0, 1)); }
  bool chance(double share) { return between(0, 1) < share; }
  double normal() {
    const double radius = std::sqrt(-2 * std::log(1 - between(0, 1)));
    return radius * std::cos(between(0, 2 * M_PI));
  }

 private:
  std::mt19937_64 engine_;
};

// The bytes outstanding as the loop's progress goes from 0 to 1. It is called in that order.
using Curve = std::function<double(double)>;

// What surrounds the loop. Shares are of the whole life.
struct Timing {
  double seconds = 10;
  size_t intervals = 128;
  double start_up = 0;
  double idle = 0;
  double teardown = 0;
  double kept = 0;     // the share of the bytes that outlasts the teardown
  int stalls = 0;      // each takes up to 4% of the loop
  double noise = 0;    // sampling error at the top, as a share of the top
  bool churn = false;  // blocks are replaced, so the sampling error is drawn again and again
};

inline std::vector<double> run_loop(const Curve& curve, const Timing& timing, size_t ticks,
                                    Dice& dice) {
  std::vector<bool> stalled(ticks);
  const auto length = static_cast<double>(ticks);
  for (int i = 0; i < timing.stalls; ++i) {
    const auto begin = static_cast<std::ptrdiff_t>(dice.between(0, 0.95) * length);
    std::fill_n(stalled.begin() + begin, static_cast<size_t>(dice.between(0, 0.04) * length), true);
  }
  const auto working = static_cast<double>(std::ranges::count(stalled, false));
  std::vector<double> levels;
  levels.reserve(stalled.size());
  double done = 0;
  for (const bool stall : stalled) {
    levels.push_back(stall && !levels.empty() ? levels.back() : curve(done++ / working));
  }
  return levels;
}

// Each sampled block keeps its error until it is freed, so the error is a random walk.
inline double add_sampling_error(std::vector<double>& levels, const Timing& timing, Dice& dice) {
  const double top = std::ranges::max(levels);
  const double weight = timing.noise * timing.noise * top;
  const double turnover = timing.churn ? dice.scale(0.01, 1) : 0;
  double error = 0;
  double previous = 0;
  for (double& level : levels) {
    const double survivors = std::min(level, previous) * (1 - turnover);
    const double share = previous > 0 ? survivors / previous : 0;
    const double variance = weight * (level - survivors * share);
    error = error * share + (variance > 0 ? std::sqrt(variance) * dice.normal() : 0);
    previous = level;
    level = std::max(0.0, level + error);
  }
  return timing.noise * top;
}

// A process with one line, whose loop shows as the activity of another.
inline Life simulate(const Curve& curve, const Timing& timing, Dice& dice) {
  const size_t ticks_each = 1024 / timing.intervals;
  const size_t ticks = ticks_each * timing.intervals;
  const auto ticks_of = [&](double share) {
    return static_cast<size_t>(share * static_cast<double>(ticks));
  };
  std::vector<double> levels =
      run_loop(curve, timing, ticks_of(1 - timing.start_up - timing.idle - timing.teardown), dice);
  Series series{{}, timing.noise > 0 ? add_sampling_error(levels, timing, dice) : 0};

  const double last = levels.back();
  levels.insert(levels.begin(), ticks_of(timing.start_up), 0.0);
  levels.resize(ticks - ticks_of(timing.teardown), last);
  const double collapse = 1 + dice.between(0, 1) * static_cast<double>(ticks - levels.size());
  for (int tick = 1; levels.size() < ticks; ++tick) {
    levels.push_back(last * std::lerp(1.0, timing.kept, std::min(1.0, tick / collapse)));
  }
  for (size_t i = 0; i < ticks; i += ticks_each) {
    series.floors.push_back(*std::min_element(&levels[i], &levels[i] + ticks_each));
  }
  Life life{.end = timing.seconds, .teardown = timing.seconds * (1 - timing.teardown)};
  Activity loop{.loop = 2, .line = 1};
  for (size_t i = 0; i < timing.intervals; ++i) {
    const double share = static_cast<double>(i) / static_cast<double>(timing.intervals);
    life.starts.push_back(share * timing.seconds);
    loop.units.push_back(share >= timing.start_up && share < 1 - timing.idle - timing.teardown ? 1
                                                                                               : 0);
  }
  life.activities = {loop};
  life.lines = {{.key = 2, .kind = Kind::mmap, .loop = loop.loop, .bytes = series}};
  return life;
}

inline Timing any_timing(Dice& dice, bool sampled) {
  Timing timing;
  timing.seconds = dice.scale(4, 4 * 7 * 86400);
  timing.intervals = static_cast<size_t>(dice.between(64, 129));
  if (dice.chance(0.5)) timing.start_up = dice.between(0, 0.6);
  const double active = 1 - timing.start_up;
  if (dice.chance(0.5)) {
    timing.teardown = dice.between(0, std::min(0.25, 0.4 * active));
    timing.kept = dice.chance(0.5) ? 0 : dice.between(0, 0.7);
  } else if (dice.chance(0.5)) {
    timing.idle = dice.between(0, 0.15) * active;
  }
  if (dice.chance(0.3)) timing.stalls = 3;
  if (sampled) {
    timing.noise = dice.scale(0.002, 0.05);
    timing.churn = dice.chance(0.3);
  }
  return timing;
}

inline double any_size(Dice& dice) { return dice.scale(8 * kMiB, 65536 * kMiB); }

// Climbs by 1 in each tooth, from exactly 0. The tooth numbered `last` never ends.
inline Curve teeth_of(double teeth, double last) {
  return [=, current = -1.0](double x) mutable {
    const double tooth = std::min(std::floor(x * teeth), last);
    return std::exchange(current, tooth) == tooth ? x * teeth - tooth : 0;
  };
}

// Each shape may adjust the timing, where the two would otherwise make a different shape.
using Shape = Curve (*)(Dice&, Timing&);

inline Curve steady(Dice& dice, Timing& timing) {
  const double size = any_size(dice);
  const bool plain = dice.chance(0.4);
  const double extra = plain ? 0 : dice.scale(0.1, timing.noise > 0 ? 2 : 50);
  const double until = dice.scale(0.002, 0.25);
  if (dice.chance(0.5)) {  // a start-up spike
    return [=](double x) { return size * (x + (x < until ? extra : 0)); };
  }
  return [=](double x) { return size * (x + extra * std::min(1.0, x / until)); };
}

inline Curve stepped(Dice& dice, Timing& timing) {
  const double steps = dice.scale(5, 60);
  const double step = any_size(dice) / 8;
  const double phase = dice.between(0, 1);
  const double base = dice.chance(0.5) ? 0 : dice.scale(1, timing.noise > 0 ? steps : 100);
  return [=](double x) { return step * (base + std::floor(x * steps + phase)); };
}

inline Curve late(Dice& dice, Timing& timing) {
  const double size = any_size(dice);
  const double from = dice.between(0.4, 0.75);
  const double base = dice.chance(0.5) ? 0 : dice.scale(0.1, timing.noise > 0 ? 2 : 50);
  timing.start_up = 0;
  timing.idle *= 1 - from;
  return [=](double x) { return size * (base + std::max(0.0, x - from) / (1 - from)); };
}

inline Curve under_sawtooth(Dice& dice, Timing& timing) {
  const double size = any_size(dice);
  const double teeth = dice.scale(6, 200);
  const double height = dice.scale(1, 50) / teeth;
  timing.noise /= std::sqrt(1 + height);  // so that the leak, not the teeth, sets the error
  return [=, tooth = teeth_of(teeth, teeth)](double x) { return size * (x + height * tooth(x)); };
}

inline Curve plateau(Dice& dice, Timing& timing) {
  const double size = any_size(dice);
  const double full = dice.between(0.02, 0.75);
  const double entries = std::floor(dice.scale(20, 5000));
  timing.stalls = std::min(timing.stalls, 1);
  return [=](double x) { return size * std::floor(std::min(1.0, x / full) * entries) / entries; };
}

inline Curve sawtooth(Dice& dice, Timing& /*timing*/) {
  const double size = any_size(dice);
  const double teeth = dice.scale(2, 200);
  const double base = dice.chance(0.5) ? 0 : dice.scale(0.1, 5);
  const double duty = dice.chance(0.7) ? 1 : dice.between(0.3, 1);
  // The last tooth may run on for up to half a tooth more.
  const double last = std::floor(teeth - (teeth > 3 ? dice.between(0, 0.5) : 0));
  return [=, tooth = teeth_of(teeth, last)](double x) {
    return size * (base + std::max(0.0, tooth(x) - (1 - duty)));
  };
}

// A cache whose misses come at random.
inline Curve warm_up(Dice& dice, Timing& /*timing*/) {
  const double size = any_size(dice);
  const double time = dice.scale(0.01, 0.35);
  return [=](double x) { return size * -std::expm1(-x / time); };
}

// A level that wanders about its mean, quickly or slowly.
inline Curve noise(Dice& dice, Timing& /*timing*/) {
  const double size = any_size(dice);
  const double spread = dice.scale(0.01, 0.3);
  const double memory = 1 - dice.scale(0.05, 1);
  return [=, &dice, offset = dice.normal()](double) mutable {
    offset = offset * memory + std::sqrt(1 - memory * memory) * dice.normal();
    return size * std::max(0.0, 1 + spread * offset);
  };
}

inline Curve jumps(Dice& dice, Timing& /*timing*/) {
  const double size = any_size(dice);
  const double base = dice.chance(0.5) ? 0 : dice.scale(0.1, 10);
  const double second = dice.chance(0.3) ? 0 : dice.scale(0.3, 3);
  const double first_at = dice.between(0, 1);
  const double second_at = dice.between(0, 1);
  const double width = dice.scale(0.0001, 0.02);
  return [=](double x) {
    const auto past = [&](double at) { return std::clamp((x - at) / width, 0.0, 1.0); };
    return size * (base + past(first_at) + second * past(second_at));
  };
}

}  // namespace leakline::shapes
