#include "report/analyze/timeline/floors.h"

#include <cmath>

namespace leakline {

std::vector<Tick> window_edges(Tick end) {
  std::vector<Tick> edges = {0};
  while (format::window_width(edges.back(), end) <= end - edges.back())
    edges.push_back(edges.back() + format::window_width(edges.back(), end));
  return edges;
}

Levels starts_of(const std::vector<Tick>& edges) {
  Levels starts;
  for (const Tick edge : std::span(edges).first(edges.size() - 1))
    starts.push_back(edge * format::kTickSeconds);
  return starts;
}

Floors::Floors(const std::vector<Tick>& edges)
    : edges_(edges),
      counts_(edges.size() - 1),
      bytes_(counts_),
      acquired_(counts_),
      variances_(counts_),
      gains_(counts_),
      falls_(counts_) {}

void Floors::add(const Cell& cell) {
  add(cell.floor, cell.has(format::kWeighted) ? static_cast<double>(cell.sampling_interval) : 0);
}

void Floors::add(const std::vector<FloorChange>& steps, double sampling_interval) {
  if (steps.empty()) return;
  FloorChange level{};
  float before = 0;
  auto next = steps.begin();
  for (size_t index = std::ranges::upper_bound(edges_, next->tick) - edges_.begin() - 1;
       index < counts_.size(); ++index) {
    if (next != steps.end() && next->tick <= edges_[index]) level = *next++;
    acquired_[index] += level.acquired;
    FloorChange lowest = level;
    for (; next != steps.end() && next->tick < edges_[index + 1]; ++next) {
      level = *next;
      lowest = {0, std::min(lowest.count, level.count), std::min(lowest.bytes, level.bytes)};
    }
    counts_[index] += lowest.count;
    bytes_[index] += lowest.bytes;
    if (index > 0) gains_[index - 1] += std::max(lowest.bytes - before, 0.0F);
    falls_[index] += std::max(std::exchange(before, lowest.bytes) - lowest.bytes, 0.0F);
    variances_[index] += lowest.bytes * sampling_interval;
  }
}

// A cell that rises has its floor at a window's start, and one that falls has it at the end. So
// memory that moved from one cell to the other in that window is in neither floor, and is added
// back here.
Series Floors::bytes() const {
  Series series = {bytes_, bytes_.empty() ? 0 : std::sqrt(std::ranges::max(variances_))};
  for (size_t index = 0; index < bytes_.size(); ++index)
    series.floors[index] += std::min(gains_[index], falls_[index]);
  return series;
}

Floors floors_of(const std::vector<Tick>& edges, const std::vector<const Cell*>& cells) {
  Floors floors(edges);
  for (const Cell* cell : cells) floors.add(*cell);
  return floors;
}

Amount highest_floor(const std::vector<FloorChange>& steps) {
  Amount most;
  for (const FloorChange& step : steps)
    most = {std::max(most.count, static_cast<int64_t>(step.count)),
            std::max(most.bytes, static_cast<int64_t>(step.bytes))};
  return most;
}

}  // namespace leakline
