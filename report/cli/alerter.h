// Speaks up while the job runs: it prints warnings, runs the user's hook and publishes metrics.
#pragma once

#include <condition_variable>
#include <mutex>

#include "report/cli/leak_hook.h"
#include "report/cli/metrics.h"
#include "report/cli/session.h"
#include "report/watch/warnings.h"

namespace leakline::cli {

class Alerter {
 public:
  // It starts no thread yet. Throws UsageError.
  Alerter(const AlertOptions& options, const AnalysisOptions& analysis);

  [[nodiscard]] bool has_duties() const;
  // Throws std::runtime_error.
  void listen();
  // Throws std::system_error. Before it warns of a leak with no keeper, it asks `looks` for a
  // look.
  void start(Selection job, LookScheduler& looks);
  // Asks for a round soon, because a process seems to grow. `is_news` means that the line did not
  // grow before. Any thread may call it.
  void hurry(bool is_news);
  void stop() { thread_ = {}; }
  // After stop(), with the report of the job's end, to which it adds the warnings that did not
  // hold.
  void conclude(Report& report);

 private:
  void watch(const std::stop_token& stop);
  // Returns the seconds until the next round is of use.
  double take_round(const std::stop_token& stop);
  std::optional<Report> current_report();
  void warn(const Report& report, Warnings::Due due);
  template <class Task>
  void attempt(Task task);

  std::string address_;
  bool has_metrics_;
  Session session_;
  Selection job_;
  LookScheduler* looks_ = nullptr;
  Warnings warnings_;
  Metrics metrics_;
  std::optional<LeakHook> hook_;
  std::set<std::string> complaints_;
  std::mutex mutex_;
  std::condition_variable_any wake_;
  bool is_hurried_ = false;
  bool has_news_ = false;
  std::jthread thread_;
};

}  // namespace leakline::cli
