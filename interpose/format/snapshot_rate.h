// The limit on snapshots by signal, so that a stream of signals cannot fill the disk.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

namespace leakline::format {

// Valid when zeroed. Not thread-safe.
class SnapshotRate {
 public:
  static constexpr std::string_view kExceeded =
      "some signals take no snapshot, since after a burst of 10 there is at most one a second";

  // Counts one snapshot, unless that would be too many.
  constexpr bool admits(int64_t now_ns) {
    if (paid_until_ns_ > now_ns + (kBurst - 1) * kSpacingNs) return false;
    paid_until_ns_ = std::max(paid_until_ns_, now_ns) + kSpacingNs;
    return true;
  }

 private:
  static constexpr int64_t kBurst = 10;
  static constexpr int64_t kSpacingNs = 1'000'000'000;
  int64_t paid_until_ns_ = 0;
};

}  // namespace leakline::format
