#include "report/analyze/gate/diff.h"

#include "report/analyze/gate/gate.h"
#include "report/cli/assessment.h"
#include "report/render/diff.h"

namespace leakline::cli {
namespace {

// The source and the binaries have often changed since the old run, so what was saved then knows
// its lines better. That does not hold if this release finds more, or is told to judge otherwise.
Compared read_for_diff(Session& session, const std::string& folder) {
  const Assessment job = assess(session, Selection{{folder}}, {0});
  Compared trace = {job.report};
  const auto saved = Baseline::load(folder);
  trace.leaks = Baseline(trace.report);
  const bool is_judged_otherwise = session.hash_of_judging() != 0;
  if (saved && !is_judged_otherwise && saved->count_lines() >= trace.leaks.count_lines())
    trace.leaks = *saved;
  trace.doubts = judge(job, {}, {}).cannot_judge;
  if (trace.report.too_short)
    trace.doubts.emplace_back("the job was too short to show a slow leak");
  return trace;
}

}  // namespace

int diff(const DiffOptions& options, AnalysisOptions analysis) {
  analysis.top.reset();
  Session session(analysis);
  const Compared before = read_for_diff(session, options.before);
  const Difference difference =
      compare(before, read_for_diff(session, options.after), analysis.thresholds);
  write_output(options.output, [&](std::ostream& out) {
    if (options.format == "text") render_diff_text(difference, out);
    if (options.format == "json") render_diff_json(difference, out);
    if (options.format == "markdown") render_diff_markdown(difference, out);
  });
  return 0;
}

}  // namespace leakline::cli
