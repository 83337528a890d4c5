#include "report/analyze/verdicts/floors.h"

#include <cmath>

namespace leakline {

bool outlived_teardown(const Job& job, int process) {
  const double teardown = job.ledger_of(process)->teardown;
  return teardown != 0 &&
         (job.states[process].end - teardown) * format::kTickSeconds >= kShortestRun;
}

Floors::Floors(const Job& job, int process, Life life) {
  const Tick teardown = life == Life::whole ? 0 : job.ledger_of(process)->teardown;
  const Tick end = std::min(job.states[process].end, teardown == 0 ? UINT32_MAX : teardown);
  width_ = format::interval_width(end);
  const size_t count = end / width_;
  seconds_ = static_cast<double>(count * width_) * format::kTickSeconds;
  counts_.resize(count);
  bytes_.resize(count);
  variances_.resize(count);
}

void Floors::add(const Cell& cell) {
  if (cell.steps.empty()) return;
  const double interval =
      (cell.flags & format::kWeighted) != 0 ? static_cast<double>(cell.sampling_interval) : 0;
  Step level{};
  auto next = cell.steps.begin();
  for (size_t index = next->tick / width_; index < counts_.size(); ++index) {
    if (next != cell.steps.end() && next->tick <= index * width_) level = *next++;
    Step lowest = level;
    for (; next != cell.steps.end() && next->tick < (index + 1) * width_; ++next) {
      level = *next;
      lowest = {0, std::min(lowest.count, level.count), std::min(lowest.bytes, level.bytes)};
    }
    counts_[index] += lowest.count;
    bytes_[index] += lowest.bytes;
    variances_[index] += lowest.bytes * interval;
  }
}

void Floors::pool(const Floors& other) {
  seconds_ += other.seconds_;
  for (size_t index = 0; index < counts_.size(); ++index) {
    const size_t theirs = index * other.counts_.size() / counts_.size();
    counts_[index] += other.counts_[theirs];
    bytes_[index] += other.bytes_[theirs];
    variances_[index] += other.variances_[theirs];
  }
}

Series Floors::series(Measure measure) const {
  if (measure == Measure::count || bytes_.empty()) return {counts_, seconds_, 0};
  return {bytes_, seconds_, std::sqrt(*std::ranges::max_element(variances_))};
}

double rise_over(const Series& series, const Trend& trend) {
  const auto& floors = series.floors;
  return floors[trend.last] -
         *std::min_element(floors.begin() + static_cast<ptrdiff_t>(trend.first),
                           floors.begin() + static_cast<ptrdiff_t>(trend.last) + 1);
}

}  // namespace leakline
