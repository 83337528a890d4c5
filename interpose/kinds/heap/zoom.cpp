#include "interpose/kinds/heap/zoom.h"

#include <utility>

#include "interpose/sys/raw.h"

namespace leakline::zoom {
namespace {

LEAKLINE_PER_PROCESS std::atomic<bool> on = false;
LEAKLINE_PER_PROCESS format::Tick until = 0;
LEAKLINE_PER_PROCESS format::Tick last_rise = 0;
LEAKLINE_PER_PROCESS float most_unused = 0;

}  // namespace

bool is_on() { return on.load(kRelaxed); }

// Sampling by count stays on for twice the time between the last two rises of unused memory, so
// that it lasts through a slow leak. One rise alone does not start it.
void note_unused(float bytes, format::Tick now) {
  constexpr float kLeastRise = 4 << 20;
  constexpr auto kShortestStay = static_cast<format::Tick>(2 / format::kTickSeconds);
  constexpr auto kLongestStay = static_cast<format::Tick>(60 / format::kTickSeconds);
  if (bytes >= most_unused + kLeastRise) {
    most_unused = bytes;
    if (const format::Tick before = std::exchange(last_rise, now); before != 0)
      until = now + std::clamp(2 * (now - before), kShortestStay, kLongestStay);
  }
  on.store(now < until, kRelaxed);
}

}  // namespace leakline::zoom
