#include <unistd.h>

#include <thread>

#include "report/cli/log.h"
#include "report/cli/session.h"

namespace leakline::cli {

int why(const std::string& target, const AnalysisOptions& analysis) {
  Session session(analysis);
  const Selection selection = {{resolve_target(target)}};
  const auto current_report = [&] { return session.analyze(*session.read(selection)); };
  const auto is_unsure = [](const Finding& finding) {
    return finding.keeper && !finding.keeper->certain;
  };
  const auto lacks_filler = [](const Finding& finding) {
    return finding.keeper && finding.keeper->length && !finding.keeper->is_growth_observed;
  };
  if (Lookout(selection, session.judging()).look_now() == 0) {
    const Report report = current_report();
    log_warning(
        "no process of the job is running on this machine, so this is only what the trace holds");
    write_output("", [&](std::ostream& out) {
      render_findings(report, session.style_for(STDOUT_FILENO), out);
    });
    return kCannotJudge;
  }
  Report report = current_report();
  if (std::ranges::any_of(report.findings, is_unsure)) {
    Lookout(selection, session.judging()).look_now();
    report = current_report();
  }
  // A container tells which line fills it when it next needs a larger buffer.
  constexpr int kMostSeconds = 5;
  for (int second = 0; second < kMostSeconds && report.is_live &&
                       std::ranges::any_of(report.findings, lacks_filler);
       ++second) {
    std::this_thread::sleep_for(std::chrono::seconds(1));
    report = current_report();
  }
  write_output("", [&](std::ostream& out) {
    render_findings(report, session.style_for(STDOUT_FILENO), out);
  });
  return 0;
}

}  // namespace leakline::cli
