#include "report/hosts/summary.h"

#include "report/hosts/merger.h"
#include "report/symbolize/source_lines.h"

namespace leakline {

Assessment reduced(const Assessment& whole) {
  constexpr size_t kListedProcesses = 32;
  Merger merger(Summary::kTop, kListedProcesses);
  merger.add(whole);
  Assessment part = std::move(merger).finish();
  Report& report = part.report;
  SourceLines sources;
  const auto quote = [&](Frame& frame) {
    if (frame.own) frame.source = std::string(sources.text_of(frame));
  };
  for (std::vector<Finding>* list : {&report.findings, &report.undecided}) {
    for (Finding& finding : *list) {
      if (finding.keeper && finding.keeper->grown_at) quote(*finding.keeper->grown_at);
      for (const Contribution& line : finding.contributions) {
        if (line.blame) quote(report.frames[*line.blame]);
      }
      if (finding.blame) quote(report.frames[*finding.blame]);
    }
  }
  return part;
}

}  // namespace leakline
