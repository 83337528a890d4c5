// How much of some memory is resident. Needs a side stack; may run in a signal handler.
#pragma once

#include "interpose/sys/raw.h"

namespace leakline::sys {

// In whole pages, of those that lie wholly within `span`. The kernel's work goes with the span's
// size, so above 4 GiB this is an estimate from evenly spaced windows.
inline size_t resident_bytes(Span span) {
  constexpr size_t kMostWindows = 256;
  std::array<uint8_t, 4096> present;
  constexpr size_t kWindow = sizeof present * arch::kPage;
  const uintptr_t begin = round_up(span.begin, arch::kPage);
  const uintptr_t end = std::max(page_of(span.end), begin);
  const size_t stride = round_up((end - begin) / kMostWindows + 1, kWindow);
  size_t pages = 0;
  for (uintptr_t at = begin; at < end; at += stride) {
    const size_t examined = std::min(kWindow, end - at) / arch::kPage;
    if (call(SYS_mincore, at, examined * arch::kPage, present.data()) != 0) continue;
    size_t found = 0;
    for (size_t page = 0; page < examined; ++page) found += present[page] & 1U;
    pages += found * (std::min(stride, end - at) / arch::kPage) / examined;
  }
  return pages * arch::kPage;
}

}  // namespace leakline::sys
