#include "report/analyze/verdicts/floors.h"

#include <cmath>

namespace leakline {

bool outlived_teardown(const Job& job, int process) {
  const double teardown = job.ledger_of(process)->teardown;
  return teardown != 0 &&
         (job.states[process].end - teardown) * format::kTickSeconds >= kShortestRun;
}

Life life_to_explain(const Job& job, int process) {
  return outlived_teardown(job, process) ? Life::whole : Life::until_teardown;
}

Floors::Floors(const Job& job, int process, Life life) {
  const Tick teardown = life == Life::whole ? 0 : job.ledger_of(process)->teardown;
  const Tick end = std::min(job.states[process].end, teardown == 0 ? UINT32_MAX : teardown);
  width_ = format::even_width(end);
  const size_t count = end / width_;
  seconds_ = static_cast<double>(count * width_) * format::kTickSeconds;
  counts_.resize(count);
  bytes_.resize(count);
  acquired_.resize(count);
  variances_.resize(count);
}

void Floors::add(const Cell& cell) {
  add(cell.steps,
      (cell.flags & format::kWeighted) != 0 ? static_cast<double>(cell.sampling_interval) : 0);
}

void Floors::add(const std::vector<Step>& steps, double sampling_interval) {
  if (steps.empty()) return;
  Step level{};
  auto next = steps.begin();
  for (size_t index = next->tick / width_; index < counts_.size(); ++index) {
    if (next != steps.end() && next->tick <= index * width_) level = *next++;
    acquired_[index] += level.acquired;
    Step lowest = level;
    for (; next != steps.end() && next->tick < (index + 1) * width_; ++next) {
      level = *next;
      lowest = {0, std::min(lowest.count, level.count), std::min(lowest.bytes, level.bytes)};
    }
    counts_[index] += lowest.count;
    bytes_[index] += lowest.bytes;
    variances_[index] += lowest.bytes * sampling_interval;
  }
}

Series Floors::series(Measure measure) const {
  if (measure == Measure::count || bytes_.empty()) return {counts_, seconds_, 0, acquired_};
  return {bytes_, seconds_, std::sqrt(*std::ranges::max_element(variances_)), acquired_};
}

}  // namespace leakline
