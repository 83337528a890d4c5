// An entry of /proc/PID/pagemap. Reading that file holds the process's mmap lock for only 2 MiB of
// addresses at a time, and pages nothing in.
#pragma once

#include <cstdint>

namespace leakline::format {

struct PageState {
  uint64_t bits;

  [[nodiscard]] constexpr bool is_present() const { return (bits >> 63) != 0; }
  // Shared memory counts as a file.
  [[nodiscard]] constexpr bool is_of_file() const { return (bits >> 61 & 1) != 0; }
  // No other mapping has the page.
  [[nodiscard]] constexpr bool is_exclusive() const { return (bits >> 56 & 1) != 0; }
};

}  // namespace leakline::format
