#include "report/analyze/gate/line_sizes.h"

#include <sys/stat.h>

#include "interpose/format/settings.h"
#include "report/base/files.h"
#include "report/base/printable.h"
#include "report/symbolize/source_lines.h"

namespace leakline {
namespace {

Frame frame_of(const Report& report, const Finding& finding, std::optional<FrameId> blame) {
  const std::vector<FrameId>& stack = report.sites[finding.sites.front()].stack;
  return blame ? report.frames[*blame] : stack.empty() ? Frame{} : report.frames[stack.front()];
}

LeakPlace place_of(const Finding& finding, const Frame& frame, Reason reason, Kind kind,
                   bool in_bytes) {
  return {printable(finding.test.empty() ? frame.function : finding.test),
          printable(fs::path(frame.file.empty() ? frame.module : frame.file).filename().string()),
          std::string(name_of(reason)), std::string(in_bytes ? "bytes" : name_of(kind))};
}

// Hashes the line's text without its blanks and its comment. A file that has changed since the run
// gives no hash, since it may have some other line at that number.
uint64_t hash_of_line(const Report& report, SourceLines& sources, const Frame& frame) {
  struct stat status {};
  if (stat(frame.file.c_str(), &status) == 0 &&
      std::pair(status.st_mtim.tv_sec, status.st_mtim.tv_nsec) >
          std::pair(report.start_unix_ns / 1'000'000'000, report.start_unix_ns % 1'000'000'000))
    return 0;
  const bool has_hash_comments =
      frame.language == Language::python || frame.language == Language::julia;
  std::string text = sources.text_of(frame);
  text.resize(std::min(text.size(), text.find(has_hash_comments ? " #" : " //")));
  std::erase(text, ' ');
  return text.empty() ? 0 : format::hash_text(text);
}

std::set<uint64_t> jobs_of(const Report& report, const std::vector<int>& processes) {
  std::set<uint64_t> jobs;
  for (const int process : processes) jobs.insert(report.processes[process].job);
  return jobs;
}

class LineSum {
 public:
  void add(const Report& report, const Contribution& part, size_t finding) {
    jobs_.merge(jobs_of(report, part.processes));
    line_.findings.insert(finding);
    LeakSize& size = line_.size;
    size.sum += part.in_bytes ? part.amount.bytes : part.amount.count;
    size.jobs = std::max<size_t>(jobs_.size(), 1);
    if (part.reason != Reason::growing) return;
    LeakSize& its = by_process_[part.processes.front()];
    size.per_step = std::max(size.per_step, its.per_step += part.per_step.value_or(0));
    size.per_second = std::max(size.per_second, its.per_second += part.per_second.value_or(0));
    if (part.in_bytes && part.amount.count > 0)
      size.per_resource = std::max(size.per_resource, static_cast<double>(part.amount.bytes) /
                                                          static_cast<double>(part.amount.count));
  }

  [[nodiscard]] const MeasuredLine& line() const { return line_; }

 private:
  MeasuredLine line_;
  std::set<uint64_t> jobs_;
  std::map<int, LeakSize> by_process_;
};

}  // namespace

const Finding& finding_or_undecided(const Report& report, size_t index) {
  return index < report.findings.size() ? report.findings[index]
                                        : report.undecided[index - report.findings.size()];
}

std::map<LeakPlace, std::map<LeakLine, MeasuredLine>> measure_lines(const Report& report) {
  SourceLines sources;
  std::map<std::pair<LeakPlace, LeakLine>, LineSum> sums;
  for (size_t index = 0; index < report.findings.size() + report.undecided.size(); ++index) {
    const Finding& finding = finding_or_undecided(report, index);
    // Only a line's leading kind is measured, since it accounts for the line's other kinds, as a
    // segment does for its descriptor and its mapping.
    std::map<std::pair<LeakPlace, int>, Kind> leading_kinds;
    for (const Contribution& part : finding.contributions) {
      if (!part.blame && finding.blame) continue;
      const Frame frame = frame_of(report, finding, part.blame);
      const LeakPlace in_any_unit = place_of(finding, frame, part.reason, part.kind, true);
      if (leading_kinds.try_emplace({in_any_unit, frame.line}, part.kind).first->second !=
          part.kind)
        continue;
      sums[{place_of(finding, frame, part.reason, part.kind, part.in_bytes),
            {frame.line, hash_of_line(report, sources, frame)}}]
          .add(report, part, index);
    }
  }
  std::map<LeakPlace, std::map<LeakLine, MeasuredLine>> lines;
  for (const auto& [where, sum] : sums) lines[where.first][where.second] = sum.line();
  return lines;
}

std::map<LeakPlace, MeasuredLine> measure_functions(const Report& report) {
  std::map<LeakPlace, MeasuredLine> functions;
  std::map<LeakPlace, std::set<uint64_t>> jobs;
  for (size_t index = 0; index < report.findings.size() + report.undecided.size(); ++index) {
    const Finding& finding = finding_or_undecided(report, index);
    for (const Reason reason : finding.reasons) {
      const bool in_bytes = reason == Reason::growing
                                ? finding.curve_in_bytes || !finding.test.empty()
                                : reason != Reason::left_behind;
      const Amount amount = reason == Reason::growing       ? finding.grown
                            : reason == Reason::lost        ? finding.lost
                            : reason == Reason::left_behind ? finding.left_behind
                                                            : Amount{0, finding.piled_bytes};
      const LeakPlace place = place_of(finding, frame_of(report, finding, finding.blame), reason,
                                       finding.kinds.front(), in_bytes);
      jobs[place].merge(jobs_of(report, finding.processes));
      MeasuredLine& function = functions[place];
      function.size.sum += in_bytes ? amount.bytes : amount.count;
      function.size.jobs = std::max<size_t>(jobs[place].size(), 1);
      function.findings.insert(index);
    }
  }
  return functions;
}

}  // namespace leakline
