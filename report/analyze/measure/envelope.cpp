#include "report/analyze/measure/envelope.h"

#include <algorithm>

namespace leakline {
namespace {

// A stretch above the envelope: something was acquired, and released again.
struct Tooth {
  size_t end;
  double height;
  double seconds;  // from the window before it to its highest
};

std::vector<Tooth> teeth_of(const Levels& seconds, std::span<const double> floors,
                            const Levels& envelope) {
  std::vector<Tooth> teeth;
  for (size_t begin = 0, end = 0; begin < floors.size(); begin = ++end) {
    while (floors[end] > envelope[end]) ++end;
    if (end == begin) continue;
    const size_t summit = std::max_element(floors.begin() + static_cast<ptrdiff_t>(begin),
                                           floors.begin() + static_cast<ptrdiff_t>(end)) -
                          floors.begin();
    teeth.push_back({end, floors[summit] - envelope[end],
                     seconds[summit + 1] - seconds[begin == 0 ? 0 : begin - 1]});
  }
  return teeth;
}

}  // namespace

Levels envelope_of(std::span<const double> floors) {
  Levels envelope(floors.begin(), floors.end());
  for (size_t i = envelope.size(); i-- > 1;)
    envelope[i - 1] = std::min(envelope[i - 1], envelope[i]);
  return envelope;
}

// Two teeth are alike if neither their height nor their time differs by more than a factor of two.
size_t before_last_tooth(const Levels& seconds, std::span<const double> floors, double noise) {
  const Levels envelope = envelope_of(floors);
  const std::vector<Tooth> teeth = teeth_of(seconds, floors, envelope);
  size_t cut = floors.size() - 1;
  for (const Tooth& model : teeth) {
    const auto latest = std::find_if(teeth.rbegin(), teeth.rend(), [&](const Tooth& tooth) {
      return 2 * tooth.height >= model.height;
    });
    const double base = envelope[latest->end];
    const double height = floors.back() - base;
    // Its middle half is timed, so that a pause or a trickle at either end does not count.
    const auto time_at = [&](double share) {
      return seconds[std::ranges::lower_bound(envelope,
                                              std::min(base + share * height, floors.back())) -
                     envelope.begin()];
    };
    if (height <= 2 * model.height + noise && time_at(0.75) - time_at(0.25) <= model.seconds)
      cut = std::min(cut, latest->end);
  }
  return cut;
}

double deepest_fall(std::span<const double> floors) {
  double highest = 0;
  double deepest = 0;
  for (const double floor : floors) {
    highest = std::max(highest, floor);
    deepest = std::max(deepest, highest - floor);
  }
  return deepest;
}

}  // namespace leakline
