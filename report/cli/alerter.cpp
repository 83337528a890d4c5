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
#include "report/cli/metrics.h"
#include "report/cli/predecessors.h"
#include "report/render/json.h"
#include "report/render/pprof.h"
#include "report/trace/kernel.h"

namespace leakline::cli {

namespace {

void check_metrics_file(const std::string& path) {
  const fs::path file = fs::absolute(path);
  if (fs::exists(file) && !fs::is_regular_file(file))
    throw UsageError("--metrics " + path + ": it is not a regular file");
  if (access(file.parent_path().c_str(), W_OK) != 0)
    throw UsageError("--metrics " + path + ": cannot write in its folder: " + std::strerror(errno));
}

std::vector<size_t> all_findings_of(const Report& report) {
  std::vector<size_t> all(report.findings.size());
  std::iota(all.begin(), all.end(), 0);
  return all;
}

}  // namespace

Alerter::Alerter(const AlertOptions& options, const AnalysisOptions& analysis)
    : options_(options),
      address_(options.listen ? address_to_listen_on(*options.listen) : ""),
      is_eager_(options.listen || !options.metrics.empty() || options.summary_file ||
                options.follows_ray),
      session_(analysis, false) {
  if (!options.metrics.empty()) check_metrics_file(options.metrics);
  if (!options.on_leak.empty()) hook_.emplace(options.on_leak);
  if (options.summary_file) verdict_file_.emplace(*options.summary_file);
}

bool Alerter::has_duties() const {
  return is_eager_ || hook_ || options_.may_have_other_hosts || !is_quiet();
}

void Alerter::listen() {
  if (!address_.empty()) endpoint_.emplace(address_, [this] { hurry(true); });
}

void Alerter::start(Selection job, LookScheduler& looks) {
  looks_ = &looks;
  job_ = std::move(job);
  if (options_.may_have_other_hosts) summarizer_.emplace(job_);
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

// A round reads the whole job, so the pause after it is a multiple of its cost. Unless its result
// is published or a process seems to grow, a round serves only to find the shared memory that
// short-lived processes leave behind, which no single process shows.
void Alerter::watch(const std::stop_token& stop) {
  if (options_.may_have_predecessor && !is_quiet())
    attempt([&] { report_on_predecessor(session_, job_.folders.front()); });
  const double started = TimeBudget::seconds_on(CLOCK_MONOTONIC);
  double shortest = 0.5;
  double longest = is_eager_ ? shortest : 5;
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
        is_eager_ ? std::max(std::clamp(age / 10, 1.0, 15.0), std::min(200 * cost, age / 2))
                  : std::max({5.0, age / 10, 2000 * cost});
    longest = std::max({std::min(routine, due), 0.5, std::min(10 * cost, age / 4)});
    shortest = std::min(longest, std::max({2.0, age / 10, std::min(500 * cost, age / 2)}));
  }
}

std::optional<Assessment> Alerter::current_state(Request request) {
  try {
    Assessment state = assess(session_, job_, request);
    // Between two of its tasks a Ray job may have no worker on a node.
    if (state.report.is_live || job_.is_ray_node) return state;
  } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch)
    // There is no ledger yet, or else the report at the end tells what is wrong with the trace.
  }
  return std::nullopt;
}

bool Alerter::seek_keepers(const Report& report, const std::vector<size_t>& findings,
                           const std::stop_token& stop) {
  std::set<int> pids;
  for (const size_t index : findings) {
    if (report.findings[index].keeper) continue;
    for (const int id : report.findings[index].processes) {
      if (report.processes.at(id).host == own_host()) pids.insert(report.processes[id].pid);
    }
  }
  if (!pids.empty()) looks_->look_again_at(pids, stop);
  return !pids.empty();
}

void Alerter::stop_after_a_look() {
  stop();
  const std::optional<Assessment> state = current_state({1, Detail::without_stacks});
  for (size_t index = 0; state && index < state->report.findings.size(); ++index)
    seek_keepers(state->report, {index}, {});
}

double Alerter::take_round(const std::stop_token& stop) {
  constexpr size_t kSitesInProfile = 5000;
  const bool makes_profile = endpoint_ && endpoint_->wants_profile();
  const Request request = makes_profile   ? Request{kSitesInProfile, Detail::without_libraries}
                          : verdict_file_ ? Request{1, Detail::without_libraries}
                                          : Request{1, Detail::without_stacks};
  std::optional<Assessment> state = current_state(request);
  if (!state) return INFINITY;
  std::vector<size_t> newly_due;
  for (const Warnings::Due due : Warnings(warnings_).update(state->report).due) {
    if (due.is_new) newly_due.push_back(due.finding);
  }
  if (seek_keepers(state->report, newly_due, stop)) {
    // The job may have ended meanwhile, and the warning is due all the same.
    if (auto later = current_state(request)) state = std::move(later);
  }
  const Report& report = state->report;
  const Warnings::News news = warnings_.update(report);
  publish(report, warnings_.sure());
  for (const Warnings::Due due : news.due) attempt([&] { warn(report, due); });
  for (const Withdrawal& each : news.withdrawn) {
    if (!is_quiet()) std::cerr << "leakline: " + describe_withdrawal(each) + '\n';
  }
  if (makes_profile) attempt([&] { endpoint_->set_profile(render_live_pprof(report)); });
  if (summarizer_) attempt([&] { summarizer_->after_round(session_, *state); });
  return warnings_.next_decision().value_or(INFINITY) - report.seconds;
}

void Alerter::publish(const Report& report, const std::vector<size_t>& sure_findings) {
  if (verdict_file_) attempt([&] { verdict_file_->publish(report); });
  if (endpoint_) attempt([&] { endpoint_->set_metrics(render_metrics(report, sure_findings)); });
  if (!options_.metrics.empty())
    attempt([&] { save_metrics(report, sure_findings, options_.metrics); });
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
  publish(report, all_findings_of(report));
}

}  // namespace leakline::cli
