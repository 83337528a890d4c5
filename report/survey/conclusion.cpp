#include "report/survey/conclusion.h"

#include <algorithm>

#include "report/model/limits.h"
#include "report/survey/trend.h"

namespace leakline {
namespace {

bool is_the_same(const Candidate& one, const Candidate& other) {
  const auto identity = [](const Candidate& each) {
    return each.increase.keeper ? each.increase.keeper->identity() : "";
  };
  return one.process != other.process && one.increase.kind == other.increase.kind &&
         identity(one) == identity(other) &&
         one.process->kernel.command == other.process->kernel.command;
}

// Workers that grow alike are one entry, and their time left is for the sum.
std::vector<Candidate> join_processes(std::vector<Candidate> all) {
  std::vector<Candidate> joined;
  for (Candidate& each : all) {
    const auto first = std::ranges::find_if(
        joined, [&](const Candidate& other) { return is_the_same(each, other); });
    if (first == joined.end()) {
      joined.push_back(std::move(each));
      continue;
    }
    first->increase.pids.push_back(each.increase.pids.front());
    first->increase.count_per_second += each.increase.count_per_second;
    first->increase.bytes_per_second += each.increase.bytes_per_second;
    first->increase.held += each.increase.held;
    first->cost_per_second += each.cost_per_second;
  }
  return joined;
}

// The time left goes by the kernel's count, since that decides when the job dies. But a candidate
// that is only a slight part of the kernel's rise keeps its own rate.
void find_first_limit(Candidate& candidate, double resident_per_second) {
  Increase& increase = candidate.increase;
  if (!increase.is_steady || candidate.will_fit || candidate.process->has_ended) return;
  for (const auto [limit, per_unit] : row_of(increase.kind).uses_up) {
    if (limit == Limit::none || (limit == Limit::shm_files && candidate.grower != nullptr))
      continue;
    const LimitRow row = row_of(limit);
    double per_second =
        (row.in_bytes ? increase.bytes_per_second : increase.count_per_second) * per_unit;
    if (row.in_bytes && increase.kind == Kind::heap &&
        candidate.cost_per_second >= kSlightShare * resident_per_second)
      per_second = std::max(per_second, resident_per_second);
    if (!row.is_shared) per_second /= static_cast<double>(increase.pids.size());
    const double seconds = candidate.process->room[static_cast<size_t>(limit)] / per_second;
    if (per_second <= 0 || seconds >= increase.seconds_to_limit.value_or(INFINITY)) continue;
    increase.seconds_to_limit = seconds;
    increase.limit = row.reached;
  }
}

}  // namespace

void conclude(const std::vector<Readings>& processes, Thresholds thresholds, Survey& survey) {
  std::vector<Candidate> all;
  for (const Readings& process : processes) {
    // Two sorts of worker are skipped: one that has ended, whose memory is freed, and one that has
    // just started and is still warming up.
    const Trend resident = trend_of(process.kernel.resident);
    if (resident.seconds <= 0 || (process.has_ended && !processes.front().has_ended) ||
        (2 * resident.seconds < survey.seconds && &process != &processes.front()))
      continue;
    survey.resident_bytes_per_second += resident.per_second;
    for (Candidate& each : candidates_in(process, thresholds, survey.seconds)) {
      if (each.grower != nullptr && each.increase.kind != Kind::gpu)
        survey.explained_bytes_per_second +=
            each.increase.bytes_per_second *
            std::min(trend_of(each.increase.curve).seconds / resident.seconds, 1.0);
      all.push_back(std::move(each));
    }
  }
  survey.explained_bytes_per_second =
      std::min(survey.explained_bytes_per_second, std::max(survey.resident_bytes_per_second, 0.0));
  // Growth that has stopped, or came all at once, counts for less than growth that goes on.
  const auto weight = [](const Candidate& each) {
    return each.cost_per_second * (each.goes_on() && !each.will_fit ? 1 : kSlightShare);
  };
  std::ranges::sort(all, std::greater(), weight);
  all = join_processes(std::move(all));
  for (Candidate& each : all) find_first_limit(each, survey.resident_bytes_per_second);
  std::ranges::stable_sort(all, std::greater(), weight);
  const auto time_left = [](const Candidate& each) {
    return each.increase.seconds_to_limit.value_or(INFINITY);
  };
  // Of those that have a time left, the soonest is the worst.
  std::ranges::stable_sort(all.begin(), std::ranges::find(all, INFINITY, time_left), {}, time_left);
  for (Candidate& each : all) survey.growth.push_back(std::move(each.increase));
}

}  // namespace leakline
