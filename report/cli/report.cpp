#include <unistd.h>

#include "report/base/usage_error.h"
#include "report/cli/assessment.h"
#include "report/render/folded.h"
#include "report/render/html.h"
#include "report/render/json.h"
#include "report/render/markdown.h"
#include "report/render/pprof.h"

namespace leakline::cli {

int report(const ReportOptions& options, const AnalysisOptions& analysis) {
  const Selection& selection = options.selection;
  if (selection.at && selection.since && *selection.since > *selection.at) {
    throw UsageError("--since must not name a later snapshot than --at");
  }
  if (selection.at_peak && selection.since)
    throw UsageError("--since needs a snapshot or the end to compare with, not --at peak");
  const bool to_stdout = options.output.empty() || options.output == "-";
  if (options.format == "pprof" && to_stdout && isatty(STDOUT_FILENO) != 0) {
    throw UsageError("a pprof profile is binary; name a file with -o");
  }
  Session session(analysis);
  const bool is_list =
      options.format == "text" || options.format == "json" || options.format == "markdown";
  Request request =
      is_list ? Request{} : Request{0, options.format == "html" ? Detail::for_page : Detail::plain};
  // The library asks for one job as its first process ends.
  request.saves_findings = selection.job.has_value();
  request.is_for_text = options.format == "text";
  const Report result = assess(session, selection, request).report;
  write_output(options.output, [&](std::ostream& out) {
    if (options.format == "text")
      render_text(result, session.style_for(to_stdout ? STDOUT_FILENO : -1), out);
    if (options.format == "json") render_json(result, out);
    if (options.format == "html") render_html(result, out, analysis.paths.sysroot);
    if (options.format == "markdown") render_markdown(result, analysis.paths.sysroot, out);
    if (options.format == "pprof") render_pprof(result, out);
    if (options.format == "folded") render_folded(result, out, options.kind);
  });
  return 0;
}

}  // namespace leakline::cli
