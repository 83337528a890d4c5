// The floors of some cells of one process, added up over the windows of its life.
#pragma once

#include "report/analyze/job/job.h"
#include "report/analyze/timeline/recording.h"

namespace leakline {

// The edges of the windows that were complete at that time, so one more than there are of those.
std::vector<Tick> window_edges(Tick end);

// In seconds.
Levels starts_of(const std::vector<Tick>& edges);

class Floors {
 public:
  explicit Floors(const std::vector<Tick>& edges);

  void add(const Cell& cell);
  void add(const std::vector<FloorChange>& steps, double sampling_interval = 0);

  [[nodiscard]] Series count() const { return {counts_}; }
  [[nodiscard]] Series bytes() const;
  [[nodiscard]] const Levels& acquired() const { return acquired_; }

 private:
  const std::vector<Tick>& edges_;
  Levels counts_;
  Levels bytes_;
  Levels acquired_;
  Levels variances_;  // of the bytes, from sampling
  Levels gains_;      // of single cells, from each window to the next
  Levels falls_;      // and from the one before
};

Floors floors_of(const std::vector<Tick>& edges, const std::vector<const Cell*>& cells);

// Zeros if the floor never changed. The count and the bytes need not be from one moment.
Amount highest_floor(const std::vector<FloorChange>& steps);

}  // namespace leakline
