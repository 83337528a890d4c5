#include <unistd.h>

#include <cmath>
#include <csignal>
#include <thread>

#include "report/base/units.h"
#include "report/base/usage_error.h"
#include "report/cli/assessment.h"
#include "report/cli/log.h"
#include "report/model/process_text.h"
#include "report/render/json.h"
#include "report/render/survey.h"
#include "report/survey/survey.h"

namespace leakline::cli {
namespace {

// Ctrl-C ends the wait, and the user gets what the readings so far show.
bool wait_with_progress(double seconds, std::optional<double> age, double whole) {
  constexpr double kLongestPause = 0.5;
  sigset_t interrupt;
  sigemptyset(&interrupt);
  sigaddset(&interrupt, SIGINT);
  sigprocmask(SIG_BLOCK, &interrupt, nullptr);
  for (double waited = 0; waited == 0 || waited < seconds; waited += kLongestPause) {
    show_progress_line(!age ? "leakline: waiting for the job to finish its imports"
                            : "leakline: comparing readings, " +
                                  format_count(std::llround(*age + waited)) + " s of " +
                                  format_count(std::llround(whole)) + "; Ctrl-C reports now");
    const timespec pause = {0, std::lround(1e9 * std::clamp(seconds - waited, 0.0, kLongestPause))};
    if (sigtimedwait(&interrupt, nullptr, &pause) == SIGINT) return false;
  }
  return true;
}

int survey_untraced(int pid, const WhyOptions& options, const Session& session) {
  const Judging judging = session.judging();
  if (!judging.only.empty())
    throw UsageError("--only needs a trace; give the pid of the process that you mean instead");
  Survey survey = take_survey(pid, {options.seconds, judging.thresholds, judging.ownership_rules,
                                    [&](double seconds, std::optional<double> age) {
                                      return wait_with_progress(seconds, age, options.seconds);
                                    }});
  show_progress_line("");
  for (SurveyedProcess& process : survey.processes) {
    if (!session.shows_values()) process.command = without_values(process.command);
  }
  write_output("", [&](std::ostream& out) {
    options.format == "json" ? render_json(survey, out)
                             : render_survey(survey, session.style_for(STDOUT_FILENO), out);
  });
  return survey.was_refused ? kCannotJudge : 0;
}

// So that a script gets one shape of answer, whether the job is traced or not.
Survey survey_in(const Report& report) {
  Survey survey = {.is_traced = true, .seconds = report.seconds, .warnings = report.warnings};
  for (const Process& process : report.processes)
    survey.processes.push_back(
        {process.pid, process.command,
         process.resident.empty() ? 0 : std::llround(process.resident.back().value),
         process.state != State::running});
  for (const Finding& finding : report.findings) {
    if (std::ranges::count(finding.reasons, Reason::growing) == 0) continue;
    Increase& increase = survey.growth.emplace_back(
        Increase{.kind = finding.kinds.front(),
                 .count_per_second = finding.count_per_second.value_or(0),
                 .bytes_per_second = finding.bytes_per_second.value_or(0),
                 .rising_for = finding.rising_for,
                 .is_steady = true,
                 .keeper = finding.keeper,
                 .hint = finding.hint,
                 .seconds_to_limit = finding.seconds_to_limit,
                 .limit = finding.limit,
                 .notes = finding.evidence});
    for (const int process : finding.processes)
      increase.pids.push_back(report.processes.at(process).pid);
    survey.resident_bytes_per_second += finding.resident_bytes_per_second.value_or(0);
    if (finding.keeper)
      survey.explained_bytes_per_second += finding.resident_bytes_per_second.value_or(0);
  }
  return survey;
}

int look_at_traced(const Selection& selection, const WhyOptions& options, Session& session) {
  const auto print = [&](const Report& report) {
    write_output("", [&](std::ostream& out) {
      options.format == "json" ? render_json(survey_in(report), out)
                               : render_findings(report, session.style_for(STDOUT_FILENO), out);
    });
  };
  const auto current_report = [&] {
    return session.analyze(*session.read(selection), Request{}.top,
                           [](const Report&) { return Detail::plain; });
  };
  const auto is_unsure = [](const Finding& finding) {
    return finding.keeper && !finding.keeper->certain;
  };
  const auto lacks_filler = [](const Finding& finding) {
    return finding.keeper && finding.keeper->length && !finding.keeper->is_growth_observed;
  };
  if (LookScheduler(selection, session.judging()).look_now() == 0) {
    const Report report = current_report();
    log_warning(
        "no process of the job is running on this machine, so this is only what the trace holds");
    print(report);
    return kCannotJudge;
  }
  Report report = current_report();
  if (std::ranges::any_of(report.findings, is_unsure)) {
    LookScheduler(selection, session.judging()).look_now();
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
  print(report);
  return 0;
}

}  // namespace

int why(const std::string& target, const WhyOptions& options, const AnalysisOptions& analysis) {
  Session session(analysis);
  const auto pid = pid_in(target);
  const auto folder = pid ? folder_of_process(*pid) : fs::path(target);
  return folder ? look_at_traced({{*folder}}, options, session)
                : survey_untraced(*pid, options, session);
}

}  // namespace leakline::cli
