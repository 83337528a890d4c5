#include "report/render/verdict.h"

#include "report/base/printable.h"
#include "report/render/describe.h"
#include "report/render/describe_cause.h"
#include "report/render/describe_keeper.h"
#include "report/render/describe_memory.h"
#include "report/render/origin.h"
#include "report/render/pass.h"

namespace leakline {
namespace {

std::string line_of(const Report& report, const Finding& finding) {
  if (finding.blame)
    return std::string(role_of_blamed_line(finding)) +
           describe_frame(report.frames[*finding.blame]);
  if (!finding.library.empty()) return "in " + describe_pool(finding.library);
  const std::vector<FrameId> path = origins_of(report, {finding.sites.front()}).front().path;
  return path.empty() ? std::string(kNoStack)
                      : "acquired at " + describe_frame(report.frames[path.front()]);
}

void add_lines_of(const Report& report, size_t index, std::vector<std::string>& lines) {
  const Finding& finding = report.findings[index];
  const std::optional<Keeper>& keeper = finding.keeper;
  const std::string fix = describe_fix(report, finding);
  lines.push_back(std::to_string(index + 1) + ". " + line_of(report, finding));
  for (const std::string& line :
       {keeper ? describe_keeper(*keeper, " when seen") : "",
        keeper && keeper->grown_at
            ? std::string(filled_at(*keeper)) + describe_frame(*keeper->grown_at)
            : "",
        describe_cause(finding),
        joined({describe_reasons(finding), describe_measure(finding), describe_limit(finding)},
               "  "),
        joined({finding.leaking_ranks.empty() ? "" : describe_ranks(finding.leaking_ranks),
                describe_placement(report, finding.processes)},
               ", "),
        fix.empty() ? "" : "fix: " + fix}) {
    if (!line.empty()) lines.push_back("   " + line);
  }
}

}  // namespace

std::string render_verdict(const Report& report) {
  constexpr size_t kWidest = 300;
  constexpr size_t kMostOfEach = 4;
  std::vector<std::string> lines = {"leakline: " + headline(report) +
                                    (report.is_live ? ", while the job was running" : "")};
  for (size_t index = 0; index < std::min(report.findings.size(), kMostOfEach); ++index)
    add_lines_of(report, index, lines);
  if (report.too_short) lines.emplace_back(kTooShort);
  if (report.memory.is_known)
    lines.push_back("memory: " + joined({describe_memory(report), describe_rise(report)}, "; "));
  const std::vector<MergedExplanation> explanations = merge_explanations(report);
  for (size_t index = 0; index < std::min(explanations.size(), kMostOfEach); ++index)
    lines.push_back(explanation_in_one_line(report, explanations[index].sum));
  if (!report.complete) lines.push_back("warning: " + report.warnings.front());

  std::string text;
  for (const std::string& line : lines) {
    const std::string shown = abridged(line, kWidest) + '\n';
    if (text.size() + shown.size() > kLongestVerdict) break;
    text += shown;
  }
  return text;
}

}  // namespace leakline
