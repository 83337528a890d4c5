#include "report/hosts/merged_findings.h"

#include <cmath>

#include "report/analyze/findings/findings.h"
#include "report/base/words.h"

namespace leakline {
namespace {

constexpr size_t kMostProcessesOfFinding = 64;
constexpr size_t kMostSitesOfFinding = 16;
constexpr size_t kMostLeftovers = 4096;

// Sampling decides which of a leak's lines leads its finding, so any of them identifies it. The
// leading one comes first.
std::vector<std::string> names_across_hosts(const Report& report, const Finding& finding) {
  std::vector<std::string> names;
  const auto add = [&](FrameId id) {
    const Frame& frame = report.frames[id];
    names.push_back(joined({finding.test, frame.function,
                            std::string(file_name(frame.file.empty() ? frame.module : frame.file)),
                            std::to_string(frame.line)},
                           "\n"));
  };
  const std::vector<FrameId>& stack = report.sites[finding.sites.front()].stack;
  if (finding.blame) {
    add(*finding.blame);
  } else if (finding.library.empty() && !stack.empty()) {
    add(stack.front());
  } else {
    names.push_back(std::string(name_of(finding.kinds.front())).append(file_name(finding.library)));
  }
  for (const Contribution& part : finding.contributions) {
    if (part.blame) add(*part.blame);
  }
  return names;
}

void add_if_known(std::optional<double>& sum, std::optional<double> part) {
  if (part) sum = sum.value_or(0) + *part;
}

template <class Item>
void add_new(std::vector<Item>& items, const std::vector<Item>& more) {
  for (const Item& item : more) {
    if (std::ranges::count(items, item) == 0) items.push_back(item);
  }
}

// Rates add up, but a limit is of one host, so the least time is the job's.
void add_amounts(Finding& sum, const Finding& part) {
  if (sum.kinds.front() == part.kinds.front()) {
    add_if_known(sum.count_per_second, part.count_per_second);
    add_if_known(sum.bytes_per_second, part.bytes_per_second);
    sum.grown += part.grown;
  }
  add_if_known(sum.resident_bytes_per_second, part.resident_bytes_per_second);
  if (part.seconds_to_limit.value_or(INFINITY) < sum.seconds_to_limit.value_or(INFINITY)) {
    sum.seconds_to_limit = part.seconds_to_limit;
    sum.limit = part.limit;
  }
  sum.calls = 0;  // they are those of one process, and `grown` is now the sum of several
  sum.pinned_bytes += part.pinned_bytes;
  sum.rising_for = std::max(sum.rising_for, part.rising_for);
  sum.lost += part.lost;
  sum.left_behind += part.left_behind;
  sum.piled_bytes = std::max(sum.piled_bytes, part.piled_bytes);
  sum.collections = std::max(sum.collections, part.collections);
  sum.unlisted += part.unlisted;
  add_new(sum.kinds, part.kinds);
  add_new(sum.reasons, part.reasons);
  std::ranges::sort(sum.reasons);
  std::ranges::copy(part.leaking_ranks, std::back_inserter(sum.leaking_ranks));
}

// A look may have failed on one host and not on another.
void add_cause(Finding& sum, const Finding& part) {
  if (part.keeper && (!sum.keeper || (part.keeper->certain && !sum.keeper->certain))) {
    sum.keeper = part.keeper;
    sum.when_full = part.when_full;
    sum.hint = part.hint;
    sum.suspect = part.suspect;
    sum.is_unreferenced = false;
  } else if (!sum.keeper && !sum.suspect && !part.made_at) {
    sum.suspect = part.suspect;
  }
}

}  // namespace

void MergedFindings::add(const Report& part, const std::vector<Finding>& more) {
  std::set<size_t> taken;  // two findings of one host are two leaks
  for (const Finding& finding : more) {
    const std::vector<std::string> names = names_across_hosts(part, finding);
    const auto known = std::ranges::find_if(names, [&](const std::string& name) {
      return by_name_.contains(name) && !taken.contains(by_name_[name]);
    });
    const size_t index = known == names.end() ? findings_.size() : by_name_[*known];
    if (index == kMost) {
      has_dropped_findings_ = true;
      continue;
    }
    if (index == findings_.size()) {
      start(finding);
    } else {
      add_amounts(findings_[index], finding);
      add_cause(findings_[index], finding);
    }
    add_details(findings_[index], finding);
    taken.insert(index);
    for (const std::string& name : names) by_name_.try_emplace(name, index);
  }
}

void MergedFindings::start(const Finding& finding) {
  Finding& sum = findings_.emplace_back(finding);
  sum.blame = catalogue_.frame(finding.blame);
  sum.made_at = catalogue_.frame(finding.made_at);
  sum.sites = sum.processes = {};
  sum.contributions = {};
  sum.paces = {};
  sum.leftovers = {};
  sum.removal = {};
}

void MergedFindings::add_details(Finding& sum, const Finding& finding) {
  for (const int site : finding.sites) {
    if (sum.sites.size() < kMostSitesOfFinding) add_new(sum.sites, {catalogue_.site(site)});
  }
  std::set<int> listed;
  for (const int process : finding.processes) {
    if (sum.processes.size() == kMostProcessesOfFinding) {
      ++sum.unlisted;
    } else {
      sum.processes.push_back(catalogue_.process(process));
      listed.insert(process);
    }
  }
  for (Pace pace : finding.paces) {
    if (!listed.contains(pace.process)) continue;
    pace.process = catalogue_.process(pace.process);
    sum.paces.push_back(pace);
  }
  for (const Contribution& part : finding.contributions)
    add_contribution(sum, part, part.processes.empty() || listed.contains(part.processes.front()));
  const size_t room = kMostLeftovers - sum.leftovers.size();
  has_dropped_leftovers_ = has_dropped_leftovers_ || finding.leftovers.size() > room;
  std::copy_n(finding.leftovers.begin(), std::min(room, finding.leftovers.size()),
              std::back_inserter(sum.leftovers));
}

// A baseline compares each line's worst process, so beyond the listed processes a part is kept
// only if it is worse than all before it.
void MergedFindings::add_contribution(Finding& sum, Contribution part, bool has_room) {
  part.blame = catalogue_.frame(part.blame);
  const auto covers = [&](const Contribution& kept) {
    const auto size = [](const Contribution& each) {
      return each.per_step.value_or(each.per_second.value_or(
          static_cast<double>(each.in_bytes ? each.amount.bytes : each.amount.count)));
    };
    return kept.blame == part.blame && kept.reason == part.reason && kept.kind == part.kind &&
           1.05 * size(kept) >= size(part);
  };
  if (!has_room && std::ranges::any_of(sum.contributions, covers)) return;
  part.processes.resize(std::min(part.processes.size(), kMostProcessesOfFinding));
  for (int& process : part.processes) process = catalogue_.process(process);
  sum.contributions.push_back(std::move(part));
}

void MergedFindings::finish(const std::set<int>& ranks) {
  for (Finding& finding : findings_) {
    std::ranges::sort(finding.processes);
    const std::set<int> leaking(finding.leaking_ranks.begin(), finding.leaking_ranks.end());
    finding.leaking_ranks.assign(leaking.begin(), leaking.end());
    finding.clean_ranks.clear();
    if (!leaking.empty())
      std::ranges::set_difference(ranks, leaking, std::back_inserter(finding.clean_ranks));
  }
  sort_worst_first(findings_);
}

}  // namespace leakline
