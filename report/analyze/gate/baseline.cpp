#include "report/analyze/gate/baseline.h"

#include <nlohmann/json.hpp>

#include "report/base/usage_error.h"
#include "report/trace/folder.h"

namespace leakline {
namespace {

constexpr std::string_view kSuffix = ".findings";
constexpr int kVersion = 2;
constexpr double kAllowance = Baseline::kAllowance;

// Compares the sum with that of as many of the baseline's jobs, taking its largest first. If the
// baseline has fewer jobs, its largest counts again for each that is missing.
bool has_no_larger_sum(const LeakSize& now, std::vector<LeakSize> sizes) {
  const auto each = [](const LeakSize& size) {
    return static_cast<double>(size.sum) / static_cast<double>(size.jobs);
  };
  std::ranges::sort(sizes, std::greater(), each);
  double sum = 0;
  size_t jobs = now.jobs;
  for (const LeakSize& size : sizes) {
    const size_t taken = std::min(size.jobs, jobs);
    sum += each(size) * static_cast<double>(taken);
    jobs -= taken;
  }
  return static_cast<double>(now.sum) <=
         kAllowance * (sum + each(sizes.front()) * static_cast<double>(jobs));
}

bool is_no_worse(const LeakSize& now, const std::vector<LeakSize>& sizes) {
  // Whether the measure is within the allowance. Nothing if either run lacks that measure.
  const auto compare = [&](double LeakSize::*measure) -> std::optional<bool> {
    const double before = std::ranges::max(sizes, {}, measure).*measure;
    if (before <= 0 || now.*measure <= 0) return std::nullopt;
    return now.*measure <= kAllowance * before;
  };
  if (const auto by_step = compare(&LeakSize::per_step)) return *by_step;
  // With no amount for each step, either test will do: a longer run has the same rate but a larger
  // sum, and a faster machine has the same sum but a higher rate.
  return compare(&LeakSize::per_second).value_or(false) ||
         (has_no_larger_sum(now, sizes) && compare(&LeakSize::per_resource).value_or(true));
}

// Gives each line of a function at most one of its earlier lines, surest pairs first.
template <class Now, class Earlier>
std::map<LeakLine, LeakLine> pair_up(const Now& now, const Earlier& earlier) {
  std::multimap<int, std::pair<LeakLine, LeakLine>> by_doubt;
  for (const auto& [line, measured] : now) {
    for (const auto& [old, sizes] : earlier) {
      const bool has_texts = line.text != 0 && old.text != 0;
      if (!has_texts || line.text == old.text)
        by_doubt.insert({(has_texts ? 0 : 2) + (line.number == old.number ? 0 : 1), {line, old}});
    }
  }
  std::map<LeakLine, LeakLine> pairs;
  std::set<LeakLine> taken;
  for (const auto& [doubt, pair] : by_doubt) {
    if (!pairs.contains(pair.first) && taken.insert(pair.second).second) pairs.insert(pair);
  }
  return pairs;
}

// The files of one folder are those of its ranks.
LeakSize together(const std::vector<LeakSize>& sizes) {
  LeakSize all = {.jobs = 0};
  for (const LeakSize& size : sizes)
    all = {all.sum + size.sum, all.jobs + size.jobs, std::max(all.per_step, size.per_step),
           std::max(all.per_second, size.per_second),
           std::max(all.per_resource, size.per_resource)};
  return all;
}

using LinesOfPlace = std::map<LeakLine, std::vector<LeakSize>>;

void add_changes(const LeakPlace& place, LinesOfPlace old, const LinesOfPlace& now,
                 std::vector<LeakChange>& changes) {
  const auto side = [](const auto& entry) {
    const LeakSize size = together(entry.second);
    return LeakOfLine{entry.first.number, size.sum, size.per_step, size.per_second};
  };
  const LeakChange here = {Change::added, place.function, place.file, place.reason, place.unit};
  std::map<LeakLine, LeakLine> pairs = pair_up(now, old);
  // A failed fix has often edited the leaking line, so single lines are paired even if they differ.
  if (old.size() == 1 && now.size() == 1) pairs = {{now.begin()->first, old.begin()->first}};
  for (const auto& line : now) {
    LeakChange& change = changes.emplace_back(here);
    change.after = side(line);
    if (!pairs.contains(line.first)) continue;
    const auto earlier = old.find(pairs[line.first]);
    change.before = side(*earlier);
    change.change = !is_no_worse(together(line.second), earlier->second)   ? Change::worse
                    : !is_no_worse(together(earlier->second), line.second) ? Change::better
                                                                           : Change::same;
    old.erase(earlier);
  }
  for (const auto& line : old) {
    changes.emplace_back(here).change = Change::gone;
    changes.back().before = side(line);
  }
}

}  // namespace

Baseline::Baseline(const Report& report) {
  for (const auto& [place, lines] : measure_lines(report)) {
    for (const auto& [line, measured] : lines) lines_[place][line].push_back(measured.size);
  }
}

std::optional<Baseline> Baseline::load(const fs::path& folder) {
  std::optional<Baseline> baseline;
  for (const fs::path& path : files_in(folder, kSuffix)) {
    try {
      const auto saved = nlohmann::json::parse(read_regular_file(path));
      if (saved.at("version") > kVersion)
        throw Unreadable("it has a newer format; upgrade leakline to read it");
      if (!baseline) baseline.emplace();
      for (const auto& entry : saved.at("findings")) {
        const LeakPlace place = {entry.at("function"), entry.at("file"), entry.at("reason"),
                                 entry.at("unit")};
        Sizes& sizes = saved.at("version") == 1
                           ? baseline->functions_[place]
                           : baseline->lines_[place][{entry.at("line"), entry.at("text")}];
        sizes.push_back({entry.at("size"), std::max<size_t>(entry.value("jobs", 1U), 1),
                         entry.value("per_step", 0.0), entry.value("per_second", 0.0),
                         entry.value("per_resource", 0.0)});
      }
    } catch (const std::exception& why) {
      throw UsageError("cannot read " + path.string() + ": " + why.what());
    }
  }
  return baseline;
}

void Baseline::save(const fs::path& folder, uint64_t job) const {
  nlohmann::json entries = nlohmann::json::array();
  for (const auto& [place, lines] : lines_) {
    for (const auto& [line, sizes] : lines) {
      for (const LeakSize& size : sizes) {
        entries.push_back({{"function", place.function},
                           {"file", place.file},
                           {"reason", place.reason},
                           {"unit", place.unit},
                           {"line", line.number},
                           {"text", line.text},
                           {"size", size.sum},
                           {"jobs", size.jobs},
                           {"per_step", size.per_step},
                           {"per_second", size.per_second},
                           {"per_resource", size.per_resource}});
      }
    }
  }
  try {
    write_whole_file(folder / ("job-" + std::to_string(job) + std::string(kSuffix)),
                     nlohmann::json{{"version", kVersion}, {"findings", entries}}.dump(1) + "\n");
  } catch (const std::system_error&) {
    return;
  }
}

std::set<size_t> Baseline::regressions_by_line(const Report& report) const {
  using Where = std::tuple<std::string, std::string, int>;
  std::set<Where> grows_as_before;
  std::vector<std::pair<Where, std::set<size_t>>> has_larger_sum;
  std::set<size_t> regressed;
  for (const auto& [place, lines] : measure_lines(report)) {
    const auto known = lines_.find(place);
    const auto pairs =
        known == lines_.end() ? std::map<LeakLine, LeakLine>() : pair_up(lines, known->second);
    const bool grows = place.reason == name_of(Reason::growing);
    for (const auto& [line, now] : lines) {
      const Where where = {place.function, place.file, line.number};
      const bool is_known = pairs.contains(line);
      if (is_known && is_no_worse(now.size, known->second.at(pairs.at(line)))) {
        if (grows) grows_as_before.insert(where);
      } else if (is_known && !grows) {
        has_larger_sum.emplace_back(where, now.findings);
      } else {
        regressed.insert(now.findings.begin(), now.findings.end());
      }
    }
  }
  // A longer run also loses more blocks and leaves more behind. So a larger sum is no regression
  // where the growth is no worse than before.
  for (auto& [where, findings] : has_larger_sum) {
    if (!grows_as_before.contains(where)) regressed.merge(findings);
  }
  return regressed;
}

std::set<size_t> Baseline::regressions_by_function(const Report& report) const {
  std::set<size_t> regressed;
  for (auto& [place, now] : measure_functions(report)) {
    const auto known = functions_.find(place);
    if (known == functions_.end() || !has_no_larger_sum(now.size, known->second))
      regressed.merge(now.findings);
  }
  return regressed;
}

std::set<size_t> Baseline::regressions(const Report& report) const {
  std::set<size_t> regressed = regressions_by_function(report);
  if (lines_.empty()) return regressed;
  const std::set<size_t> by_line = regressions_by_line(report);
  std::erase_if(regressed, [&](size_t finding) { return !by_line.contains(finding); });
  return regressed;
}

size_t Baseline::count_lines() const {
  size_t count = 0;
  for (const auto& [place, lines] : lines_) count += lines.size();
  return count;
}

std::vector<LeakChange> Baseline::changes_to(const Baseline& later) const {
  std::map<LeakPlace, std::pair<LinesOfPlace, LinesOfPlace>> places;
  for (const auto& [place, lines] : lines_) places[place].first = lines;
  for (const auto& [place, lines] : later.lines_) places[place].second = lines;
  std::vector<LeakChange> changes;
  for (const auto& [place, both] : places) add_changes(place, both.first, both.second, changes);
  return changes;
}

}  // namespace leakline
