#include "report/analyze/gate/baseline.h"

#include <nlohmann/json.hpp>

#include "report/base/printable.h"
#include "report/base/usage_error.h"
#include "report/trace/trace.h"

namespace leakline {
namespace {

constexpr std::string_view kSuffix = ".findings";
constexpr int kVersion = 1;

}  // namespace

// The file's folder and the line are left out, since checkouts move and code is edited.
std::map<Baseline::Key, int64_t> Baseline::measure(const Report& report, const Finding& finding) {
  const std::vector<FrameId>& stack = report.sites[finding.sites.front()].stack;
  const Frame frame = finding.blame   ? report.frames[*finding.blame]
                      : stack.empty() ? Frame{}
                                      : report.frames[stack.front()];
  const std::string function = printable(finding.test.empty() ? frame.function : finding.test);
  const std::string file =
      printable(fs::path(frame.file.empty() ? frame.module : frame.file).filename().string());
  std::map<Key, int64_t> sizes;
  for (const Reason reason : finding.reasons) {
    const bool in_bytes =
        reason == Reason::growing ? finding.curve_in_bytes : reason != Reason::left_behind;
    const Amount amount = reason == Reason::growing       ? finding.grown
                          : reason == Reason::lost        ? finding.lost
                          : reason == Reason::left_behind ? finding.left_behind
                                                          : Amount{0, finding.piled_bytes};
    const std::string unit(in_bytes ? "bytes" : name_of(finding.kinds.front()));
    sizes[{function, file, std::string(name_of(reason)), unit}] =
        in_bytes ? amount.bytes : amount.count;
  }
  return sizes;
}

std::map<Baseline::Key, Baseline::Size> Baseline::measure(const Report& report) {
  std::map<Key, Size> sizes;
  std::map<Key, std::set<uint64_t>> jobs;
  for (const Finding& finding : report.findings) {
    for (const auto& [key, size] : measure(report, finding)) {
      for (const int process : finding.processes) jobs[key].insert(report.processes[process].job);
      sizes[key] = {sizes[key].sum + size, std::max<size_t>(jobs[key].size(), 1)};
    }
  }
  return sizes;
}

// What that many jobs had at most, taking the largest again where there were fewer.
double Baseline::largest_sum(std::vector<Size> sizes, size_t jobs) {
  const auto each = [](Size size) {
    return static_cast<double>(size.sum) / static_cast<double>(size.jobs);
  };
  std::ranges::sort(sizes, std::greater(), each);
  double sum = 0;
  for (const Size size : sizes) {
    const size_t taken = std::min(size.jobs, jobs);
    sum += each(size) * static_cast<double>(taken);
    jobs -= taken;
  }
  return sum + each(sizes.front()) * static_cast<double>(jobs);
}

Baseline::Baseline(const Report& report) {
  for (const auto& [key, size] : measure(report)) sizes_[key].push_back(size);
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
        baseline
            ->sizes_[{entry.at("function"), entry.at("file"), entry.at("reason"), entry.at("unit")}]
            .push_back({entry.at("size"), std::max<size_t>(entry.value("jobs", 1U), 1)});
      }
    } catch (const std::exception& why) {
      throw UsageError("cannot read " + path.string() + ": " + why.what());
    }
  }
  return baseline;
}

void Baseline::save(const fs::path& folder, uint64_t job) const {
  nlohmann::json entries = nlohmann::json::array();
  for (const auto& [key, sizes] : sizes_) {
    for (const Size size : sizes) {
      entries.push_back({{"function", key[0]},
                         {"file", key[1]},
                         {"reason", key[2]},
                         {"unit", key[3]},
                         {"size", size.sum},
                         {"jobs", size.jobs}});
    }
  }
  try {
    write_whole_file(folder / ("job-" + std::to_string(job) + std::string(kSuffix)),
                     nlohmann::json{{"version", kVersion}, {"findings", entries}}.dump(1) + "\n");
  } catch (const std::system_error&) {
    return;
  }
}

std::vector<size_t> Baseline::regressions(const Report& report) const {
  const std::map<Key, Size> sizes_now = measure(report);
  std::vector<size_t> indexes;
  for (size_t index = 0; index < report.findings.size(); ++index) {
    const bool regressed =
        std::ranges::any_of(measure(report, report.findings[index]), [&](const auto& entry) {
          const auto known = sizes_.find(entry.first);
          const Size now = sizes_now.at(entry.first);
          return known == sizes_.end() ||
                 static_cast<double>(now.sum) > 1.25 * largest_sum(known->second, now.jobs);
        });
    if (regressed) indexes.push_back(index);
  }
  return indexes;
}

}  // namespace leakline
