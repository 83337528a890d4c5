#include "report/analyze/verdicts/doubling.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace leakline {
namespace {

constexpr double kLeastFactor = 1.3;
constexpr double kGreatestFactor = 2.4;
constexpr double kFactorSlack = 1.15;
constexpr double kPaceSlack = 1.5;
constexpr double kLeastFilling = 0.75;  // of what the pace predicts since the last step

struct Enlargement {
  size_t index;  // the first interval at the new size
  double old_size;
  double factor;
};

// The step that led to the level at `index`, if that level has held since and is a multiple.
std::optional<Enlargement> enlargement_before(const std::vector<double>& floors, size_t index) {
  const double size = floors[index];
  while (index > 0 && std::abs(floors[index - 1] - size) <= size / 10) --index;
  if (index == 0) return std::nullopt;
  const double old_size = floors[index - 1];
  if (size <= kLeastFactor * old_size || size > kGreatestFactor * old_size) return std::nullopt;
  return Enlargement{index, old_size, size / old_size};
}

}  // namespace

bool Doubling::keeps_filling(double resident_rise) const {
  const bool overdue = filled_since > kPaceSlack * room;
  return !overdue && (just_grew || resident_rise >= kLeastFilling * filled_since);
}

std::optional<Doubling> find_doubling(const Series& bytes) {
  const std::vector<double>& floors = bytes.floors;
  if (bytes.seconds < kShortestRun || floors.empty()) return std::nullopt;
  const double top = std::ranges::max(floors);
  size_t last = floors.size() - 1;
  while (floors[last] < 0.9 * top) --last;
  if (10 * last < 8 * floors.size()) return std::nullopt;

  std::array<Enlargement, 3> steps{};  // the latest first
  size_t index = last;
  for (Enlargement& step : steps) {
    const auto found = enlargement_before(floors, index);
    if (!found) return std::nullopt;
    step = *found;
    index = step.index - 1;
  }
  const double rise = floors[last] - floors[index];
  const auto [least, greatest] = std::ranges::minmax(steps, {}, &Enlargement::factor);
  if (greatest.factor > kFactorSlack * least.factor || rise < 6 * bytes.noise ||
      5 * (last - index) < floors.size())
    return std::nullopt;

  // At each step the buffer held just its old size.
  const double seconds_each = bytes.seconds / static_cast<double>(floors.size());
  const auto seconds_of = [&](size_t count) { return static_cast<double>(count) * seconds_each; };
  const auto pace_between = [&](Enlargement later, Enlargement earlier) {
    return (later.old_size - earlier.old_size) / seconds_of(later.index - earlier.index);
  };
  const double pace = pace_between(steps[0], steps[1]);
  const double earlier_pace = pace_between(steps[1], steps[2]);
  if (pace > kPaceSlack * earlier_pace || earlier_pace > kPaceSlack * pace) return std::nullopt;

  const size_t since = last - steps[0].index;
  return Doubling{.trend = {rise, pace, index, last},
                  .last_step = seconds_of(steps[0].index),
                  .filled_since = pace * seconds_of(since),
                  .room = floors[last] - steps[0].old_size,
                  .just_grew = 10 * since < floors.size()};
}

}  // namespace leakline
