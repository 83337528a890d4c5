// Speaks up while the job runs. In rounds it prints warnings, runs the user's hook, and renews the
// metrics, the profile, the verdict file and the host's summary.
#pragma once

#include <condition_variable>
#include <mutex>

#include "report/cli/endpoint.h"
#include "report/cli/host_summarizer.h"
#include "report/cli/leak_hook.h"
#include "report/cli/verdict_file.h"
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
  // As stop(), for processes that are still there: it looks once more at those that lack a keeper.
  void stop_after_a_look();
  // After stop(), with the report of the job's end, to which it adds the warnings that did not
  // hold.
  void conclude(Report& report);

 private:
  void watch(const std::stop_token& stop);
  // Returns the seconds until the next round is of use.
  double take_round(const std::stop_token& stop);
  std::optional<Assessment> current_state(Request request);
  // Returns whether any of those findings lacked one.
  bool seek_keepers(const Report& report, const std::vector<size_t>& findings,
                    const std::stop_token& stop);
  void warn(const Report& report, Warnings::Due due);
  void publish(const Report& report, const std::vector<size_t>& sure_findings);
  template <class Task>
  void attempt(Task task);

  AlertOptions options_;
  std::string address_;
  bool is_eager_;  // something outside reads the result of each round
  Session session_;
  Selection job_;
  LookScheduler* looks_ = nullptr;
  Warnings warnings_;
  std::optional<VerdictFile> verdict_file_;
  std::optional<HostSummarizer> summarizer_;
  std::optional<LeakHook> hook_;
  std::set<std::string> complaints_;
  std::mutex mutex_;
  std::condition_variable_any wake_;
  bool is_hurried_ = false;
  bool has_news_ = false;
  std::optional<Endpoint> endpoint_;
  std::jthread thread_;
};

}  // namespace leakline::cli
