#include "report/analyze/verdicts/envelope.h"

#include <algorithm>

namespace leakline {
namespace {

constexpr double kToothSlack = 1.7;  // how much a last tooth may outdo an earlier one

// A stretch above the envelope: something was acquired, and released again.
struct Tooth {
  size_t end;
  double height;
  double climb;  // intervals that it took to reach its height
};

std::vector<Tooth> teeth_of(Levels floors, Levels envelope) {
  std::vector<Tooth> teeth;
  for (size_t begin = 0, end = 0; begin < floors.size(); begin = ++end) {
    while (floors[end] > envelope[end]) ++end;
    if (end == begin) continue;
    const double height = std::ranges::max(floors.subspan(begin, end - begin)) - envelope[end];
    size_t summit = begin;
    while (summit + 1 < end && floors[summit] < envelope[end] + 0.9 * height) ++summit;
    teeth.push_back({end, height, real(summit - begin + 1)});
  }
  return teeth;
}

}  // namespace

std::vector<double> envelope_of(Levels floors) {
  std::vector<double> envelope(floors.begin(), floors.end());
  for (size_t i = envelope.size() - 1; i > 0; --i) {
    envelope[i - 1] = std::min(envelope[i - 1], envelope[i]);
  }
  return envelope;
}

size_t final_peak(Levels floors, double noise) {
  const auto [low, high] = std::ranges::minmax(floors.last(floors.size() / 3));
  const double jitter = 4 * noise + 0.02 * (high - low);
  size_t peak = floors.size() - 1;
  for (size_t i = peak; i-- > 0 && floors[i] >= floors[peak] - jitter;) {
    if (floors[i] >= floors[peak]) peak = i;
  }
  return peak;
}

size_t before_last_tooth(Levels floors, double noise) {
  const std::vector<double> envelope = envelope_of(floors);
  const std::vector<Tooth> teeth = teeth_of(floors, envelope);
  size_t cut = floors.size() - 1;
  for (const Tooth& model : teeth) {
    const auto latest = std::find_if(teeth.rbegin(), teeth.rend(), [&](const Tooth& tooth) {
      return tooth.height >= model.height / 3;
    });
    const double base = envelope[latest->end];
    const double height = floors.back() - base;
    const auto climb = std::ranges::lower_bound(envelope, base + 0.9 * height) -
                       std::ranges::lower_bound(envelope, base + 0.1 * height);
    if (height <= kToothSlack * model.height + noise &&
        static_cast<double>(climb) <= kToothSlack * model.climb + 2) {
      cut = std::min(cut, latest->end);
    }
  }
  return cut;
}

}  // namespace leakline
