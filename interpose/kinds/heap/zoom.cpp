#include "interpose/kinds/heap/zoom.h"

#include "interpose/kinds/heap/rising.h"
#include "interpose/sys/raw.h"

namespace leakline::zoom {
namespace {

LEAKLINE_PER_PROCESS std::atomic<bool> on = false;
LEAKLINE_PER_PROCESS Rising unused{};

}  // namespace

bool is_on() { return on.load(kRelaxed); }

void note_unused(float bytes, format::Tick now) {
  constexpr float kLeastRise = 4 << 20;
  unused.note(bytes, kLeastRise, ticks_in(60), now);
  on.store(unused.goes_on(now), kRelaxed);
}

}  // namespace leakline::zoom
