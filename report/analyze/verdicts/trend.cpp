#include "report/analyze/verdicts/trend.h"

#include <algorithm>
#include <cmath>

#include "report/analyze/verdicts/envelope.h"

namespace leakline {
namespace {

constexpr size_t kFewestIntervals = 4;
constexpr size_t kNarrowTooth = 3;     // intervals
constexpr double kLongestStall = 0.4;  // of the window
constexpr double kLeastPace = 0.45;    // of the last third against the first

double quantile(std::vector<double> values, double share) {
  if (values.empty()) return 0;
  const auto place = values.begin() + static_cast<std::ptrdiff_t>(real(values.size()) * share);
  std::nth_element(values.begin(), place, values.end());
  return *place;
}

// Looks for a window that reaches the end of the loop and rises evenly.
class Search {
 public:
  // The loop's last high is at `peak`, and `end` is the last interval that may show growth.
  Search(const Series& series, size_t peak, size_t end)
      : all_(series.floors),
        floors_(all_.first(end + 1)),
        envelope_(envelope_of(floors_)),
        peak_(peak),
        end_(end),
        seconds_each_(series.seconds / real(all_.size())) {
    while (active_ < end_ && floors_[active_] <= 0) ++active_;
    // Sampling error goes with the root of the level, and the envelope may be far below the top.
    if (envelope_[end_] > 0) {
      sigma_ = series.noise * std::sqrt(envelope_[end_] / std::ranges::max(all_));
    }
    double fall = 0;
    for (size_t i = end_ / 2; i < end_; ++i) fall = std::max(fall, floors_[i] - envelope_[i]);
    wobble_ = std::min(fall, 3 * sigma_);
  }

  [[nodiscard]] std::optional<Trend> best(double threshold) const {
    std::optional<Trend> best;
    double best_score = 0;
    for (size_t first = active_; first + kFewestIntervals <= end_ + 1; ++first) {
      const double rise = envelope_[end_] - envelope_[first];
      if (rise <= 0 || rise < 3 * sigma_ + wobble_) break;
      const size_t last = reaches(envelope_[end_] - std::min(0.02 * rise + wobble_, 0.1 * rise));
      // Favouring even windows keeps a warm-up out of the rate.
      const double score = real(last - first) * std::pow(evenness(first, last), 2);
      if (score <= best_score) continue;
      const Steps steps = steps_of(first, last);
      if (!lasts(steps, last, rise) || rise < 8 * (trough_scatter(first) - sigma_)) continue;
      const Trend trend = measure(steps);
      if (trend.rise < threshold) continue;
      best = trend;
      best_score = score;
    }
    return best;
  }

 private:
  struct Steps {
    size_t first;  // the interval before the first step
    double usual_gap;
    double longest_gap;
    double highest;
  };

  [[nodiscard]] size_t reaches(double level) const {
    return static_cast<size_t>(std::ranges::lower_bound(envelope_, level) - envelope_.begin());
  }

  [[nodiscard]] double level_at(double position) const {
    const size_t i = std::min(static_cast<size_t>(position), end_ - 1);
    return std::lerp(envelope_[i], envelope_[i + 1], position - real(i));
  }

  // The least third's rise over the greatest, or 0 for a window that is not steady growth.
  [[nodiscard]] double evenness(size_t first, size_t last) const {
    if (last + 1 < first + kFewestIntervals) return 0;
    const double length = real(last - first);
    const double one = level_at(real(first) + length / 3);
    const double two = level_at(real(last) - length / 3);
    const double early = one - envelope_[first];
    const double middle = two - one;
    const double late = envelope_[last] - two;
    const auto [least, most] = std::minmax({early, middle, late});
    if (least < 0.15 * most || late < kLeastPace * std::max(early, middle)) return 0;

    // Any curve looks straight over a short window. Unless the growth starts here, the window must
    // be long, and the shorter it is the better it must keep its pace.
    const double share = length / real(last - active_);
    const double rise = early + middle + late;
    const double lead = std::min(real(first - active_), length / 2);
    const double before = envelope_[first] - level_at(real(first) - lead);
    const bool starts_here = lead >= length / 4 && before / lead < 0.3 * rise / length;
    const double doubt =
        (1 - share) * (5 * sigma_ * std::sqrt(rise / envelope_[end_]) + 4 * wobble_);
    const double pace = kLeastPace + 0.8 * (1 - share);
    const size_t third = (last - first) / 3;
    const bool keeps_pace = share >= 0.45 && late - doubt >= pace * early &&
                            (wobble_ > rise / 50 || usual_step(last - third, last) >=
                                                        pace * usual_step(first, first + third));
    return starts_here || keeps_pace ? least / most : 0;
  }

  // Unlike a third's rise, this does not change when the program stalls for a while.
  [[nodiscard]] double usual_step(size_t first, size_t last) const {
    std::vector<double> steps;
    for (size_t i = first; i < last; ++i) {
      if (envelope_[i + 1] > envelope_[i]) steps.push_back(envelope_[i + 1] - envelope_[i]);
    }
    return quantile(std::move(steps), 0.5);
  }

  [[nodiscard]] Steps steps_of(size_t first, size_t last) const {
    Steps steps{first, 1, 1, 0};
    while (envelope_[steps.first + 1] == envelope_[first]) ++steps.first;
    // A trickle between two jumps must not pass for steps.
    const double least = 0.2 * (envelope_[last] - envelope_[first]) / real(last - first);
    std::vector<double> gaps;
    size_t previous = 0;
    for (size_t i = steps.first + 1; i <= last; ++i) {
      const double step = envelope_[i] - envelope_[i - 1];
      if (step < least) continue;
      steps.highest = std::max(steps.highest, step);
      if (previous != 0) gaps.push_back(real(i - previous));
      previous = i;
    }
    if (!gaps.empty()) {
      steps.longest_gap = std::ranges::max(gaps);
      steps.usual_gap = quantile(std::move(gaps), 0.5);
    }
    return steps;
  }

  // Whether the growth went on for long enough, and until the program stopped working.
  [[nodiscard]] bool lasts(const Steps& steps, size_t last, double rise) const {
    size_t held = peak_;
    const double level = all_[peak_] - 0.1 * rise - 4 * sigma_;
    while (held + 1 < all_.size() && all_[held + 1] >= level) ++held;
    if (real(all_.size() - 1 - held) > kLongestTeardown * real(all_.size()) + 1) return false;

    const double length = real(last - steps.first) + steps.usual_gap - 1;
    if (length * seconds_each_ < kShortestWindow || length < kLeastWindowShare * real(peak_ + 1) ||
        steps.longest_gap > kLongestStall * length) {
      return false;
    }
    // A runtime that is slow to start is slow to stop too, however short its loop.
    const double shutdown = std::min({real(active_) / 4, 1 / seconds_each_, length / 2});
    const double idle = real(end_ - last + held - peak_);
    const double span = length + idle + real(peak_ - end_);
    return idle <= std::max({kLongestIdle * span, steps.usual_gap + 0.14 * span, shutdown});
  }

  // How far the troughs usually stay above the envelope. Random troughs give it a slope by chance.
  [[nodiscard]] double trough_scatter(size_t first) const {
    const size_t from = std::max(active_, first - std::min(first, end_ - first)) + 2;
    const auto drop = [&](size_t i) {
      return std::max(floors_[i - 2], floors_[i - 1]) - floors_[i];
    };
    double deepest = 0;
    for (size_t i = first + 2; i <= end_; ++i) deepest = std::max(deepest, drop(i));
    std::vector<double> excess;
    for (size_t i = from; i < end_ && deepest > 0; ++i) {
      if (floors_[i] < floors_[i - 1] && floors_[i] <= floors_[i + 1] && drop(i) > deepest / 3) {
        excess.push_back(floors_[i] - envelope_[i]);
      }
    }
    return quantile(std::move(excess), 0.7);
  }

  [[nodiscard]] Trend measure(const Steps& steps) const {
    size_t first = steps.first;
    // The step up from zero belongs to the growth, unless it is a warm-up jump.
    if (active_ > 0 && envelope_[first] == envelope_[active_] &&
        real(first - active_) <= 1.5 * steps.usual_gap && envelope_[first] <= steps.highest) {
      first = active_ - 1;
    }
    const size_t last = reaches(envelope_[end_]);
    const double rise = envelope_[last] - envelope_[first];
    // N steps stand for N gaps, of which only N - 1 lie between them.
    const double seconds = (real(last - first) + steps.usual_gap - 1) * seconds_each_;
    return {rise, rise / seconds, first, last};
  }

  Levels all_;
  Levels floors_;
  std::vector<double> envelope_;
  size_t peak_;
  size_t end_;
  double seconds_each_;
  size_t active_ = 0;  // the first interval with something outstanding
  double sigma_ = 0;
  double wobble_ = 0;  // the falls that sampling error may have caused
};

}  // namespace

double rise_over(const Series& series, const Trend& trend) {
  const auto& floors = series.floors;
  return floors[trend.last] -
         *std::min_element(floors.begin() + static_cast<ptrdiff_t>(trend.first),
                           floors.begin() + static_cast<ptrdiff_t>(trend.last) + 1);
}

std::optional<Trend> find_growth(const Series& series, double threshold) {
  const Levels floors = series.floors;
  const auto finite = [](double value) { return std::isfinite(value); };
  if (!finite(series.seconds) || series.seconds < kShortestRun || !finite(series.noise) ||
      floors.size() < kFewestIntervals || !std::ranges::all_of(floors, finite)) {
    return std::nullopt;
  }
  const auto [low, high] = std::ranges::minmax(floors);
  if (high - low < threshold || high <= 0) return std::nullopt;

  const size_t peak = final_peak(floors, series.noise);
  const size_t end = before_last_tooth(floors.first(peak + 1), series.noise);
  std::optional<Trend> trend = Search(series, peak, end).best(threshold);

  // Levels hide most of a tooth as narrow as an interval, so the last one may have no like.
  for (size_t cut = 1; !trend && end == peak && cut <= kNarrowTooth && cut < peak; ++cut) {
    if (floors[peak] - floors[peak - cut] > (floors[peak] - low) / 3) {
      trend = Search(series, peak, peak - cut).best(threshold);
    }
  }
  return trend;
}

}  // namespace leakline
