#include "report/analyze/measure/rises.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "report/analyze/measure/envelope.h"
#include "report/analyze/measure/parameters.h"

namespace leakline {
namespace {

// The envelope of the windows `from` to `to`, less whatever came at one stroke. It is 0 up to
// `from`.
Levels climb_of(const Levels& floors, size_t from, size_t to) {
  const Levels envelope = envelope_of(std::span(floors).first(to + 1));
  Levels gains(to + 1);
  for (size_t index = from + 1; index <= to; ++index)
    gains[index] = envelope[index] - envelope[index - 1];
  for (;;) {
    double& largest = *std::ranges::max_element(gains);
    if (!(largest > kStrokeShare * std::reduce(gains.begin(), gains.end()))) break;
    largest = 0;
  }
  std::partial_sum(gains.begin(), gains.end(), gains.begin());
  return gains;
}

// Searches one stretch of a series, which ends at a high.
class Search {
 public:
  Search(const Levels& seconds, const Levels& clock, const Series& series, double least,
         size_t from, size_t to)
      : seconds_(seconds),
        clock_(clock),
        floors_(series.floors),
        climb_(climb_of(floors_, from, to)),
        noise_(series.noise),
        least_(std::max(least, kSigmas * series.noise)),
        // Sampling error can fake a late rise only as far as the series also falls, so a series
        // that never falls has no jitter.
        jitter_(std::min(series.noise, deepest_fall(std::span(floors_).first(to + 1)))),
        start_(std::ranges::upper_bound(climb_, 0) - climb_.begin() - 1) {}

  // The longest steady stretch that reaches the high, and failing that the whole climb.
  [[nodiscard]] std::optional<Rise> find() const {
    for (size_t first = start_; is_enough(first); ++first) {
      // A first gain that dwarfs the others is what the line acquired to set its loop up.
      const double gain = climb_[first + 1] - climb_[first];
      if (gain > 0 && gain <= 2 * largest_gain(first + 1, climb_.size() - 1) &&
          is_steady(first, end_for(first)))
        return describe(first, true);
    }
    return is_enough(start_) ? std::optional(describe(start_, false)) : std::nullopt;
  }

  // The whole climb, if `rise` is only its later part and leaves out enough to matter.
  [[nodiscard]] std::optional<Rise> whole_climb_of(const Rise& rise) const {
    const double left_out = climb_[rise.first];
    return left_out > 0 && left_out >= least_ ? std::optional(describe(start_, false))
                                              : std::nullopt;
  }

 private:
  [[nodiscard]] bool is_enough(size_t first) const {
    const double amount = climb_.back() - climb_[first];
    return amount > 0 && amount >= least_;
  }

  // The window at which the rise from `first` ends. Any later gain is negligible: it is within the
  // sampling error, or comes at a small share of the mean pace.
  [[nodiscard]] size_t end_for(size_t first) const {
    const size_t top = std::max(reaches(climb_.back() - jitter_), first + 1);
    const double trickle =
        kLevelShare * (climb_[top] - climb_[first]) / (seconds_[top] - seconds_[first]);
    size_t last = first + 1;
    for (size_t index = last; index <= top; ++index) {
      if (climb_[index] - climb_[last] > trickle * (seconds_[index] - seconds_[last])) last = index;
    }
    return last;
  }

  [[nodiscard]] size_t reaches(double level) const {
    return std::ranges::lower_bound(climb_, level) - climb_.begin();
  }

  // The climb at that time, on a straight line between the windows on either side.
  [[nodiscard]] double level_at(const Levels& clock, double time) const {
    const auto times = std::span(clock).first(climb_.size());
    const size_t after = std::ranges::upper_bound(times, time) - times.begin();
    if (after == 0 || after == times.size()) return after == 0 ? 0 : climb_.back();
    return std::lerp(climb_[after - 1], climb_[after],
                     (time - times[after - 1]) / (times[after] - times[after - 1]));
  }

  // The gain between two shares of the time from `first` to `last`.
  [[nodiscard]] double gain(const Levels& clock, size_t first, size_t last, double from,
                            double to) const {
    return level_at(clock, std::lerp(clock[first], clock[last], to)) -
           level_at(clock, std::lerp(clock[first], clock[last], from));
  }

  [[nodiscard]] double largest_gain(size_t first, size_t last) const {
    double largest = 0;
    for (size_t index = first; index < last; ++index)
      largest = std::max(largest, climb_[index + 1] - climb_[index]);
    return largest;
  }

  // Under swings the troughs may line up by chance. So the highs must rise too, and if the swings
  // are as large as the rise, each sixth of the time must have a higher trough than the one before.
  [[nodiscard]] bool outgrows_its_swings(size_t first, size_t last) const {
    constexpr size_t kParts = 6;
    const auto floors = std::span(floors_).subspan(first, last + 1 - first);
    const size_t third = (floors.size() + 2) / 3;
    if (std::ranges::max(floors.last(third)) - std::ranges::max(floors.first(third)) <
        kSlightShare * (climb_[last] - climb_[first]))
      return false;
    if (2 * deepest_fall(floors) < climb_[last] - climb_[first]) return true;
    if (floors.size() < 2 * kParts) return false;
    const auto trough = [&](size_t part) {
      const size_t begin = part * floors.size() / kParts;
      return std::ranges::min(floors.subspan(begin, (part + 1) * floors.size() / kParts - begin));
    };
    for (size_t part = 1; part < kParts; ++part) {
      if (trough(part) <= trough(part - 1)) return false;
    }
    return true;
  }

  [[nodiscard]] bool is_steady(size_t first, size_t last) const {
    const double length = clock_[last] - clock_[first];
    const double amount = climb_[last] - climb_[first];
    const auto part = [&](double from, double to) { return gain(clock_, first, last, from, to); };
    const double thinnest_third =
        std::min({part(0, 1. / 3), part(1. / 3, 2. / 3), part(2. / 3, 1)});
    if (!(length > 0) || largest_gain(first, last) > kStrokeShare * amount ||
        thinnest_third < kStrokeShare * amount / 3 || !outgrows_its_swings(first, last))
      return false;
    // The tail of any curve looks straight, even that of a bounded one. So a stretch is judged by
    // itself only if the growth began there. Any other stretch has its age counted from the start
    // of the climb, and must be straighter the less of the climb it covers.
    const bool set_in = 2 * part(-1, 0) < amount;
    const double age = set_in ? 0 : clock_[first] - clock_[start_];
    const double power = kSteadyDecay * std::min(1.0, length / (age + length) / (1 - kSlightShare));
    // Many later stretches are tried, and without a margin one of them would pass by chance,
    // through a stall or the sampling error.
    const double margin = age == 0 ? 0 : noise_ * std::sqrt(amount / floors_[last]);
    const auto keeps_pace = [&](double share) {
      const double early_age = age + length * share / 2;
      const double decay = std::pow(early_age / (age + length * (1 - share / 2)), power);
      return part(1 - share, 1) >= decay * part(0, share) + margin * 2 * share;
    };
    return age <= 2 * length && keeps_pace(0.5) &&
           (age <= kSlightShare * length || keeps_pace(kSlightShare));
  }

  // The first gain is left out, since the time that led up to it is not known.
  [[nodiscard]] double pace(size_t first, size_t last) const {
    const size_t from = first + 1 < last ? first + 1 : first;
    const double seconds = seconds_[last] - seconds_[from];
    const double late = gain(seconds_, from, last, 0.5, 1);
    const bool is_smooth = largest_gain(from, last) <= kLevelShare * late;
    return (is_smooth ? 2 * late : climb_[last] - climb_[from]) / seconds;
  }

  // A stretch is a pause for as long as the line gains no more than a trickle. One pause alone, as
  // after a warm-up, says nothing of the loop, so this is the longest that came twice.
  [[nodiscard]] double longest_pause(size_t first, size_t last) const {
    const double trickle =
        kLevelShare * (climb_[last] - climb_[first]) / (seconds_[last] - seconds_[first]);
    // The end of the rise is known only to within a window.
    Levels pauses(2, seconds_[last] - seconds_[last - 1]);
    for (size_t since = first, index = first + 1; index <= last; ++index) {
      if (climb_[index] - climb_[index - 1] <= trickle * (seconds_[index] - seconds_[index - 1]))
        continue;
      if (index > since + 1) pauses.push_back(seconds_[index] - seconds_[since]);
      since = index;
    }
    std::ranges::sort(pauses, std::greater());
    return pauses[1];
  }

  [[nodiscard]] Rise describe(size_t first, bool is_steady) const {
    const size_t last = end_for(first);
    Rise rise{.first = first,
              .last = last,
              .amount = climb_[last] - climb_[first],
              .per_second = pace(first, last),
              .is_steady = is_steady};
    rise.longest_pause = longest_pause(first, last);
    for (size_t index = first; index < last; ++index)
      rise.gains += climb_[index + 1] > climb_[index] ? 1 : 0;
    const size_t high = climb_.size() - 1;
    for (size_t index = high; index < floors_.size() && !rise.released; ++index) {
      if (floors_[index] < floors_[high] - rise.amount / 2) rise.released = index;
    }
    return rise;
  }

  const Levels& seconds_;
  const Levels& clock_;
  const Levels& floors_;
  Levels climb_;
  double noise_;
  double least_;
  double jitter_;
  size_t start_;  // the last window before the climb begins
};

}  // namespace

// Each high that no later floor reaches ends a stretch, and one stretch may hold several rises, as
// when a slow leak follows a cache.
std::vector<Rise> find_rises(const Levels& seconds, const Levels& clock, const Series& series,
                             double least) {
  const Levels& floors = series.floors;
  std::vector<Rise> rises;
  for (size_t from = 0; from + 1 < floors.size();) {
    const size_t high =
        std::max_element(floors.rbegin(), floors.rend() - static_cast<ptrdiff_t>(from)).base() -
        floors.begin() - 1;
    const auto stretch = std::span(floors).first(high + 1);
    const size_t to = floors[high] - std::ranges::min(stretch.subspan(from)) < least
                          ? from
                          : before_last_tooth(seconds, stretch, series.noise);
    const auto add = [&](Rise rise) {
      const bool reaches_last_tooth =
          to < high && seconds[to] - seconds[rise.last] <= kLevelPauses * rise.longest_pause;
      rise.latest_high = reaches_last_tooth ? high : rise.last;
      rises.push_back(rise);
    };
    while (from < to) {
      const Search search(seconds, clock, series, least, from, to);
      const auto rise = search.find();
      if (!rise) break;
      add(*rise);
      // A steady tail may be too short or too small for a finding, and must not hide the rest.
      if (const auto whole = search.whole_climb_of(*rise)) add(*whole);
      // After a rise that slows down, the small gains that follow are its tail and no new rise.
      from = rise->is_steady ? rise->last : to;
    }
    from = high + 1;
  }
  return rises;
}

double rise_over(const Levels& floors, const Rise& rise) {
  if (floors.empty()) return 0;
  return floors[rise.last] -
         std::ranges::min(std::span(floors).subspan(rise.first, rise.last + 1 - rise.first));
}

}  // namespace leakline
