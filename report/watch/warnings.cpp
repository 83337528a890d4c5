#include "report/watch/warnings.h"

#include <algorithm>
#include <cmath>

#include "report/analyze/measure/parameters.h"

namespace leakline {
namespace {

constexpr size_t kMostCases = 256;

std::string name_of(const Frame& frame) {
  return frame.file + ':' + std::to_string(frame.line) + ':' + frame.function;
}

std::string name_without_line(Kind kind, const std::string& library) {
  return std::string(name_of(kind)) + ':' + library;
}

std::set<std::string> names_of(const Report& report, const Finding& finding) {
  std::set<std::string> names;
  const auto add = [&](const std::optional<FrameId>& id) {
    if (id) names.insert(name_of(report.frames.at(*id)));
  };
  add(finding.blame);
  if (finding.keeper) names.insert(finding.keeper->identity_with_filler());
  for (const int site : finding.sites) add(report.sites.at(site).blame);
  if (names.empty()) names.insert(name_without_line(finding.kinds.front(), finding.library));
  return names;
}

// Empty if the report says nothing of those lines.
std::string ground_in(const Report& report, const std::set<std::string>& names) {
  for (const Explanation& each : report.explanations) {
    if (!each.ground.empty() &&
        names.contains(each.blame ? name_of(report.frames.at(*each.blame))
                                  : name_without_line(each.kind, each.library)))
      return each.ground;
  }
  return "";
}

constexpr std::string_view kNoLongerGrows = "what the line holds no longer rises for good";

// Named shared memory piles up even if each of its makers has ended.
bool can_go_on(const Report& report, const Finding& finding) {
  return finding.kinds.front() == Kind::shm ||
         std::ranges::any_of(finding.processes, [&](int process) {
           return report.processes.at(process).state == State::running;
         });
}

}  // namespace

// Two findings of one report are two leaks, whatever names they share.
Warnings::Case& Warnings::case_of(const Report& report, const Finding& finding,
                                  const std::set<const Case*>& taken) {
  std::set<std::string> names = names_of(report, finding);
  auto found = std::ranges::find_if(cases_, [&](const Case& known) {
    return !taken.contains(&known) && std::ranges::any_of(names, [&](const std::string& name) {
      return known.names.contains(name);
    });
  });
  if (found == cases_.end()) found = cases_.insert(cases_.end(), {.since = report.seconds});
  if (!found->is_open) found->since = report.seconds;
  found->names.merge(names);
  found->last_seen = report.seconds;
  return *found;
}

void Warnings::decide_by(double seconds) {
  next_decision_ = std::min(seconds, next_decision_.value_or(INFINITY));
}

void Warnings::follow(const Report& report, size_t index, Case& its, News& news) {
  const Finding& finding = report.findings[index];
  const double left = finding.seconds_to_limit.value_or(INFINITY);
  const bool is_new = !its.is_sure;
  if (is_new) {
    // Each false alarm doubles the wait for the next.
    const double wait = std::ldexp(kWarnAfter, its.withdrawals) -
                        std::max(finding.rising_for, report.seconds - its.since);
    const double spare = finding.rising_for > 0 ? left - kCheckpointTime : INFINITY;
    if (wait > 0 && spare > 0) return decide_by(report.seconds + std::min(wait, spare));
    its.is_sure = true;
    its.warning = {report.seconds,
                   finding.blame ? std::optional(report.frames.at(*finding.blame)) : std::nullopt};
  }
  sure_.push_back(index);
  if (!its.warned_seconds_left) its.warned_seconds_left = finding.seconds_to_limit;
  const auto next_warning = [&] {
    const double last = its.warned_seconds_left.value_or(0);
    return finding.rising_for > 0 && last >= kWarnAfter ? left - last / 2 : INFINITY;
  };
  if (is_new || next_warning() <= 0) {
    its.warned_seconds_left = finding.seconds_to_limit;
    news.due.push_back({index, is_new});
  }
  // Growth that has levelled off shows as such after a share of its time.
  const double age = std::max(finding.rising_for, report.seconds - its.since);
  decide_by(report.seconds + std::min(next_warning(), std::max(kWarnAfter / 2, kLevelShare * age)));
}

Warnings::News Warnings::update(const Report& report) {
  News news;
  sure_.clear();
  next_decision_.reset();
  std::set<const Case*> taken;
  for (size_t index = 0; index < report.findings.size(); ++index) {
    Case& its = case_of(report, report.findings[index], taken);
    taken.insert(&its);
    if (can_go_on(report, report.findings[index])) follow(report, index, its, news);
  }
  for (Case& its : cases_) {
    its.is_open = taken.contains(&its);
    if (its.is_open || !its.is_sure) continue;
    // Two findings become one once a look has seen that they share a keeper.
    const bool was_merged = std::ranges::any_of(taken, [&](const Case* other) {
      return std::ranges::find_first_of(other->names, its.names) != other->names.end();
    });
    const std::string ground = ground_in(report, its.names);
    if (was_merged) {
      its.warning.reset();
    } else if (ground.empty() && report.seconds < its.last_seen + kWarnAfter) {
      decide_by(its.last_seen + kWarnAfter);
      continue;
    } else {
      its.warning->ground = ground.empty() ? kNoLongerGrows : ground;
      news.withdrawn.push_back(*its.warning);
      ++its.withdrawals;
    }
    its.is_sure = false;
  }
  while (cases_.size() > kMostCases)
    cases_.erase(std::ranges::min_element(cases_, {}, &Case::last_seen));
  return news;
}

std::vector<Withdrawal> Warnings::settle(const Report& report) {
  std::set<std::string> found;
  for (const Finding& finding : report.findings) found.merge(names_of(report, finding));
  std::vector<Withdrawal> withdrawn;
  for (Case& its : cases_) {
    if (!its.warning || std::ranges::find_first_of(its.names, found) != its.names.end()) continue;
    if (const std::string ground = ground_in(report, its.names); !ground.empty())
      its.warning->ground = ground;
    if (its.warning->ground.empty()) its.warning->ground = kNoLongerGrows;
    withdrawn.push_back(*its.warning);
  }
  return withdrawn;
}

}  // namespace leakline
