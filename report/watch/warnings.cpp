#include "report/watch/warnings.h"

#include <algorithm>
#include <cmath>

namespace leakline {
namespace {

constexpr double kShortestTrial = 10;  // seconds
constexpr double kLeastShareOfPace = 0.7;
constexpr size_t kMostCases = 256;

double trial_length(double began) { return std::max(kShortestTrial, began / 10); }

double level_of(const Finding& finding) {
  return finding.curve.empty() ? 0 : finding.curve.back().value;
}

std::set<std::string> names_of(const Report& report, const Finding& finding) {
  std::set<std::string> names;
  const auto add = [&](const std::optional<FrameId>& id) {
    if (!id) return;
    const Frame& frame = report.frames.at(*id);
    names.insert(frame.file + ':' + std::to_string(frame.line) + ':' + frame.function);
  };
  add(finding.blame);
  if (finding.keeper) names.insert(finding.keeper->identity());
  for (const int site : finding.sites) add(report.sites.at(site).blame);
  if (names.empty())
    names.insert(std::string(name_of(finding.kinds.front())) + ':' + finding.library);
  return names;
}

// Named shared memory piles up even if each of its makers has ended.
bool can_go_on(const Report& report, const Finding& finding) {
  return finding.kinds.front() == Kind::shm ||
         std::ranges::any_of(finding.processes, [&](int process) {
           return report.processes.at(process).state == State::running;
         });
}

}  // namespace

Warnings::Case& Warnings::case_of(const Report& report, const Finding& finding) {
  std::set<std::string> names = names_of(report, finding);
  auto found = std::ranges::find_if(cases_, [&](const Case& known) {
    return std::ranges::any_of(names,
                               [&](const std::string& name) { return known.names.contains(name); });
  });
  if (found == cases_.end()) {
    if (cases_.size() == kMostCases)
      cases_.erase(std::ranges::min_element(cases_, {}, &Case::last_seen));
    found = cases_.insert(cases_.end(), {.since = {report.seconds, level_of(finding)},
                                         .pace = finding.curve_per_second});
  }
  found->names.merge(names);
  found->last_seen = report.seconds;
  return *found;
}

bool Warnings::has_stood_trial(const Report& report, const Finding& finding, Case& trial) {
  constexpr double kShortestHurriedTrial = 1.5;
  const double lasted = report.seconds - trial.since.seconds;
  const double left = finding.seconds_to_limit.value_or(INFINITY);
  // A job that would not outlive the trial is told while it can still save a checkpoint.
  const bool is_over = lasted >= trial_length(trial.since.seconds) ||
                       (lasted >= kShortestHurriedTrial && left < kShortestTrial);
  if (is_over && level_of(finding) - trial.since.value >= kLeastShareOfPace * trial.pace * lasted)
    return true;
  if (is_over) {
    trial.since = {report.seconds, level_of(finding)};
    trial.pace = finding.curve_per_second;
  }
  const double due =
      std::min(trial.since.seconds + trial_length(trial.since.seconds),
               report.seconds + std::max(left - kShortestTrial, kShortestHurriedTrial));
  next_decision_ = std::min(due, next_decision_.value_or(INFINITY));
  return false;
}

std::vector<Warnings::Due> Warnings::update(const Report& report) {
  std::vector<Due> due;
  sure_.clear();
  next_decision_.reset();
  for (size_t index = 0; index < report.findings.size(); ++index) {
    const Finding& finding = report.findings[index];
    if (!can_go_on(report, finding)) continue;
    Case& its = case_of(report, finding);
    const bool is_new = !its.is_sure;
    if (is_new && !has_stood_trial(report, finding, its)) continue;
    its.is_sure = true;
    sure_.push_back(index);
    const std::optional<double> left = finding.seconds_to_limit;
    if (!its.warned_seconds_left) its.warned_seconds_left = left;
    if (is_new || (left && *left <= *its.warned_seconds_left / 2 &&
                   *its.warned_seconds_left >= kShortestTrial)) {
      its.warned_seconds_left = left;
      due.push_back({index, is_new});
    }
    if (left && *its.warned_seconds_left >= kShortestTrial)
      next_decision_ = std::min(report.seconds + *left - *its.warned_seconds_left / 2,
                                next_decision_.value_or(INFINITY));
  }
  return due;
}

}  // namespace leakline
