#include "report/analyze/timeline/contents.h"

#include <algorithm>
#include <cmath>
#include <span>

namespace leakline {
namespace {

// The windows that begin with a new size, if the last three multiplied the size by one factor. An
// arena is no such buffer, since it keeps its earlier blocks.
std::vector<size_t> enlargements_of(const Line& line) {
  constexpr double kLeastFactor = 1.3;
  constexpr double kFactorSlack = 1.15;
  constexpr size_t kFewest = 3;
  const Levels& sizes = line.bytes.floors;
  std::vector<size_t> windows;
  for (size_t index = 1; index < sizes.size(); ++index) {
    if (sizes[index - 1] > 0 && sizes[index] >= kLeastFactor * sizes[index - 1])
      windows.push_back(index);
  }
  if (windows.size() < kFewest) return {};
  const auto factor_at = [&](size_t index) { return sizes[index] / sizes[index - 1]; };
  const auto latest = std::span(windows).last(kFewest);
  const auto [least, most] = std::ranges::minmax(latest, {}, factor_at);
  const bool is_buffer = factor_at(most) <= kFactorSlack * factor_at(least) &&
                         line.blocks[latest.back()] < line.blocks[latest.front() - 1] + kFewest;
  return is_buffer ? windows : std::vector<size_t>();
}

}  // namespace

// At each enlargement the buffer was full, so its contents were its old size. After the last one,
// they are estimated from the pages that the process has touched since.
Levels contents_of_buffer(const Line& line, const Levels& seconds, const Levels& anonymous) {
  const std::vector<size_t> windows = enlargements_of(line);
  if (windows.empty()) return {};
  const Levels& sizes = line.bytes.floors;
  Levels contents = sizes;
  for (size_t step = 0; step < windows.size(); ++step) {
    const size_t from = windows[step];
    const bool is_last = step + 1 == windows.size();
    const size_t to = is_last ? sizes.size() : windows[step + 1];
    // The least of three readings is taken, since one from during the copy counts both buffers.
    const double base =
        std::ranges::min(std::span(anonymous).subspan(from, std::min<size_t>(to - from, 3)));
    for (size_t index = from; index < to; ++index) {
      const double added = is_last ? std::max(anonymous[index] - base, 0.0)
                                   : (sizes[from] - sizes[from - 1]) *
                                         (seconds[index] - seconds[from]) /
                                         (seconds[to] - seconds[from]);
      contents[index] = std::min(sizes[from - 1] + added, sizes[index]);
    }
  }
  return contents;
}

}  // namespace leakline
