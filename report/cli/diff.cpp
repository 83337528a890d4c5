#include "report/analyze/gate/diff.h"

#include "report/analyze/gate/gate.h"
#include "report/cli/session.h"
#include "report/render/diff.h"

namespace leakline::cli {
namespace {

// The source and the binaries have often changed since the old run, so what was saved then knows
// its lines better. That does not hold if this release finds more, or is told to judge otherwise.
Compared read_for_diff(Session& session, const AnalysisOptions& options,
                       const std::string& folder) {
  const auto job = session.read({{folder}});
  Compared trace = {session.analyze(*job, 0)};
  const auto saved = Baseline::load(folder);
  trace.leaks = Baseline(trace.report);
  const bool is_judged_otherwise = options.thresholds.is_chosen ||
                                   options.thresholds.count != Thresholds{}.count ||
                                   !options.suppression_files.empty() || !options.only.empty() ||
                                   !options.own.empty() || !options.not_own.empty();
  if (saved && !is_judged_otherwise && saved->count_lines() >= trace.leaks.count_lines())
    trace.leaks = *saved;
  trace.doubts = judge(*job, trace.report, {}, {}).cannot_judge;
  if (trace.report.too_short)
    trace.doubts.emplace_back("the job was too short to show a slow leak");
  return trace;
}

}  // namespace

int diff(const DiffOptions& options, AnalysisOptions analysis) {
  analysis.top.reset();
  Session session(analysis);
  const Compared before = read_for_diff(session, analysis, options.before);
  const Difference difference =
      compare(before, read_for_diff(session, analysis, options.after), analysis.thresholds);
  write_output(options.output, [&](std::ostream& out) {
    if (options.format == "text") render_diff_text(difference, out);
    if (options.format == "json") render_diff_json(difference, out);
    if (options.format == "markdown") render_diff_markdown(difference, out);
  });
  return 0;
}

}  // namespace leakline::cli
