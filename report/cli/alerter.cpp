#include "report/cli/alerter.h"

#include <malloc.h>
#include <unistd.h>

#include <cmath>
#include <cstring>
#include <iostream>
#include <numeric>
#include <sstream>

#include "report/base/usage_error.h"
#include "report/cli/job_environment.h"
#include "report/cli/log.h"
#include "report/render/json.h"
#include "report/trace/kernel.h"

namespace leakline::cli {

Alerter::Alerter(const AlertOptions& options, const AnalysisOptions& analysis)
    : address_(options.listen ? address_to_listen_on(*options.listen) : ""),
      has_metrics_(options.listen || !options.metrics.empty()),
      session_(analysis, false),
      metrics_(options.metrics) {
  if (!options.on_leak.empty()) hook_.emplace(options.on_leak);
  if (options.metrics.empty()) return;
  const fs::path file = fs::absolute(options.metrics);
  if (fs::exists(file) && !fs::is_regular_file(file))
    throw UsageError("--metrics " + options.metrics + ": it is not a regular file");
  if (access(file.parent_path().c_str(), W_OK) != 0)
    throw UsageError("--metrics " + options.metrics +
                     ": cannot write in its folder: " + std::strerror(errno));
}

bool Alerter::has_duties() const { return has_metrics_ || hook_ || !is_quiet(); }

void Alerter::listen() {
  if (!address_.empty()) metrics_.listen(address_);
}

void Alerter::start(Selection job, LookScheduler& looks) {
  looks_ = &looks;
  job_ = std::move(job);
  if (has_duties()) thread_ = std::jthread([this](const std::stop_token& stop) { watch(stop); });
}

void Alerter::hurry(bool is_news) {
  const std::scoped_lock lock(mutex_);
  is_hurried_ = true;
  has_news_ |= is_news;
  wake_.notify_all();
}

// Nothing that fails here may end the watch, and each failure is told once.
template <class Task>
void Alerter::attempt(Task task) {
  constexpr size_t kMostComplaints = 8;
  try {
    task();
  } catch (const std::exception& why) {
    if (complaints_.size() < kMostComplaints && complaints_.insert(why.what()).second &&
        !is_quiet())
      log_warning(why.what());
  }
}

// A round reads the whole job, so the pause after it is a multiple of its cost. Unless there are
// metrics to publish or a process seems to grow, a round serves only to find the shared memory that
// short-lived processes leave behind, which no single process shows.
void Alerter::watch(const std::stop_token& stop) {
  const double started = TimeBudget::seconds_on(CLOCK_MONOTONIC);
  double shortest = 0.5;
  double longest = has_metrics_ ? shortest : 5;
  while (!stop.stop_requested()) {
    std::unique_lock lock(mutex_);
    using Seconds = std::chrono::duration<double>;
    wake_.wait_for(lock, stop, Seconds(shortest), [this] { return has_news_; });
    wake_.wait_for(lock, stop, Seconds(longest - shortest), [this] { return is_hurried_; });
    if (stop.stop_requested()) return;
    is_hurried_ = has_news_ = false;
    lock.unlock();

    const double cpu_before = TimeBudget::seconds_on(CLOCK_THREAD_CPUTIME_ID);
    const double due = take_round(stop);
    malloc_trim(0);
    const double cost = TimeBudget::seconds_on(CLOCK_THREAD_CPUTIME_ID) - cpu_before;
    const double age = TimeBudget::seconds_on(CLOCK_MONOTONIC) - started;
    const double routine =
        has_metrics_ ? std::max(std::clamp(age / 10, 1.0, 15.0), std::min(200 * cost, age / 2))
                     : std::max({5.0, age / 10, 2000 * cost});
    longest = std::max({std::min(routine, due), 0.5, std::min(10 * cost, age / 4)});
    shortest = std::min(longest, std::max({2.0, age / 10, std::min(500 * cost, age / 2)}));
  }
}

std::optional<Report> Alerter::current_report() {
  std::optional<Report> report;
  try {
    const std::unique_ptr<Job> job = session_.read(job_);
    report = session_.analyze(*job, 1, Detail::without_stacks);
    // Only its stack can name a finding that has no line of the user's.
    if (!std::ranges::all_of(report->findings,
                             [](const Finding& each) { return each.blame.has_value(); }))
      report = session_.analyze(*job, 1);
  } catch (const std::runtime_error&) {
    // There is no ledger yet, or else the report at the end tells what is wrong with the trace.
    return std::nullopt;
  }
  return report->is_live ? std::move(report) : std::nullopt;
}

double Alerter::take_round(const std::stop_token& stop) {
  std::optional<Report> report = current_report();
  if (!report) return INFINITY;
  std::set<int> lacking_a_keeper;
  for (const Warnings::Due due : Warnings(warnings_).update(*report).due) {
    const Finding& finding = report->findings[due.finding];
    if (!due.is_new || finding.keeper) continue;
    for (const int process : finding.processes)
      lacking_a_keeper.insert(report->processes.at(process).pid);
  }
  if (!lacking_a_keeper.empty()) {
    looks_->look_again_at(lacking_a_keeper, stop);
    // The job may have ended meanwhile, and the warning is due all the same.
    if (auto later = current_report()) report = std::move(later);
  }
  const Warnings::News news = warnings_.update(*report);
  for (const Warnings::Due due : news.due) attempt([&] { warn(*report, due); });
  for (const Withdrawal& each : news.withdrawn) {
    if (!is_quiet()) std::cerr << "leakline: " + describe_withdrawal(each) + '\n';
  }
  if (has_metrics_) attempt([&] { metrics_.publish(*report, warnings_.sure()); });
  return warnings_.next_decision().value_or(INFINITY) - report->seconds;
}

void Alerter::warn(const Report& report, Warnings::Due due) {
  const auto text_in = [&](const TextStyle& style) {
    std::ostringstream text;
    render_warning(report, due.finding, style, text);
    return text.str();
  };
  // In one piece, so that the job's own output cannot cut it.
  if (!is_quiet()) std::cerr << text_in(session_.style_for(STDERR_FILENO));
  if (!hook_ || !due.is_new) return;
  std::ostringstream json;
  render_finding_json(report, due.finding, text_in(session_.style_for(-1)), json);
  hook_->run(json.str());
}

void Alerter::conclude(Report& report) {
  report.withdrawn = warnings_.settle(report);
  std::vector<size_t> all(report.findings.size());
  std::iota(all.begin(), all.end(), 0);
  if (has_metrics_) attempt([&] { metrics_.publish(report, all); });
}

}  // namespace leakline::cli
