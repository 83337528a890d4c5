// The checked build (-DLEAKLINE_CHECKED=ON) asserts the library's invariants, and takes each cached
// answer again the slow way. The benchmark's builds (-DLEAKLINE_WITHOUT=NAME) each lack one
// accelerator. An ordinary build pays for neither.
#pragma once

#include <string_view>

#include "interpose/sys/raw.h"

#ifndef LEAKLINE_CHECKED
#define LEAKLINE_CHECKED 0
#endif
#ifndef LEAKLINE_WITHOUT
#define LEAKLINE_WITHOUT none
#endif

namespace leakline {

inline constexpr bool kChecked = LEAKLINE_CHECKED != 0;

// Whatever the library would work without, only slower. docs/performance.md gives each one's gain.
enum class Accelerator : uint8_t {
  none,
  predictor,
  previous_walk,
  python_frames,
  last_site,
  last_stack,
  locations,
  functions,
  line_cursor,
  shadows,
};

// While this is set, the thread goes without any accelerator.
LEAKLINE_PER_THREAD inline bool takes_slow_way = false;

[[gnu::always_inline]] inline bool uses(Accelerator accelerator) {
  return accelerator != Accelerator::LEAKLINE_WITHOUT && !(kChecked && takes_slow_way);
}

[[noreturn, gnu::cold]] inline void fail_check(std::string_view claim) {
  for (const std::string_view part : {std::string_view("leakline: check failed: "), claim, {"\n"}})
    sys::call(SYS_write, 2, part.data(), part.size());
  __builtin_trap();
}

}  // namespace leakline

#define LEAKLINE_CHECK(condition) \
  (::leakline::kChecked && !(condition) ? ::leakline::fail_check(#condition) : void())
