#include <unistd.h>

#include <csignal>

#include "report/cli/alerter.h"
#include "report/watch/proc_sampler.h"

namespace leakline::cli {
namespace {

// Of the jobs in the folder the newest, unless one is named.
std::optional<std::pair<fs::path, Identity>> find_running(const fs::path& folder,
                                                          std::optional<uint64_t> job) {
  std::optional<std::pair<fs::path, Identity>> found;
  for (const fs::path& path : files_in(folder, format::kLedgerSuffix, job)) {
    try {
      const WatchedLedger ledger(path);
      const Identity& self = ledger.identity();
      if (ledger.is_running() && shares_our_pids(self) && job.value_or(self.job) == self.job &&
          (!found || self.start_unix_ns > found->second.start_unix_ns))
        found = {path, self};
    } catch (const Unreadable&) {  // NOLINT(bugprone-empty-catch): it is not ready yet, or is gone
    }
  }
  return found;
}

class Interrupts {
 public:
  // Before any thread starts.
  Interrupts() {
    sigemptyset(&signals_);
    for (const int number : {SIGINT, SIGTERM, SIGHUP}) sigaddset(&signals_, number);
    sigprocmask(SIG_BLOCK, &signals_, nullptr);
  }

  // False once one has come.
  bool pause() {
    const timespec quarter_second = {0, 250'000'000};
    has_come_ = has_come_ || sigtimedwait(&signals_, nullptr, &quarter_second) > 0;
    return !has_come_;
  }

 private:
  sigset_t signals_{};
  bool has_come_ = false;
};

// No ledger is locked before the job's first process has started, or in the middle of an exec.
std::optional<std::pair<fs::path, Identity>> await_running(const std::function<fs::path()>& folder,
                                                           std::optional<uint64_t> job, int pauses,
                                                           Interrupts& interrupts) {
  for (;; --pauses) {
    try {
      if (auto found = find_running(folder(), job)) return found;
    } catch (const std::exception&) {
      if (pauses == 0 && !job) throw;
    }
    if (pauses == 0 || !interrupts.pause()) return std::nullopt;
  }
}

}  // namespace

int watch(const std::string& target, const std::string& keepers, AlertOptions alerts,
          const AnalysisOptions& analysis) {
  constexpr int kPausesForStart = 12;
  Session session(analysis);
  alerts.may_have_other_hosts = true;
  Alerter alerter(alerts, analysis);
  Interrupts interrupts;
  alerter.listen();
  auto running =
      await_running([&] { return resolve_target(target); }, {}, kPausesForStart, interrupts);
  if (!running) {
    session.read({{resolve_target(target)}});  // says so if it is no trace
    throw std::runtime_error(
        "no process of the job is running on this machine; leakline report shows its trace");
  }
  const fs::path folder = fs::absolute(running->first.parent_path());
  const Selection job = {{folder}, running->second.job};
  {
    ProcSampler sampler(folder, running->second.job);
    sampler.start([&] { warn_of_deleted_trace(folder); });
    LookScheduler looks(job, session.judging());
    looks.start(keepers != "off", [&](bool is_news) { alerter.hurry(is_news); });
    alerter.start(job, looks);
    while (running && interrupts.pause()) {
      try {
        for (const WatchedLedger ledger(running->first);
             ledger.is_running() && interrupts.pause();) {
        }
      } catch (const Unreadable&) {  // NOLINT(bugprone-empty-catch): the process was folded
      }
      running = await_running([&] { return fs::path(folder); }, job.job, 2, interrupts);
    }
    alerter.stop();
    sampler.finish(0, 0, 0);
  }
  Assessment end = assess(session, job, {});
  alerter.conclude(end.report);
  if (!end.report.is_live) save_last_summary(session, job, end);
  write_output("", [&](std::ostream& out) {
    render_findings(end.report, session.style_for(STDOUT_FILENO), out);
  });
  return 0;
}

}  // namespace leakline::cli
