#include "report/cli/launch.h"

#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <random>
#include <thread>

#include "interpose/format/settings.h"
#include "report/cli/job_environment.h"
#include "report/cli/log.h"
#include "report/cli/predecessors.h"
#include "report/cli/signalled_snapshots.h"
#include "report/cli/supervisor.h"
#include "report/trace/writers.h"
#include "report/watch/proc_sampler.h"

namespace leakline::cli {
namespace {

uint64_t random_id() {
  std::random_device source;
  return std::uniform_int_distribution<uint64_t>(1)(source);
}

std::vector<LiveLedger> processes_of(const Selection& job) {
  return roll_call(job.folders.front(), *job.job);
}

// A signal that was meant for the job may reach us just after the job has ended, and must not cost
// the report. Later ones are the user's way to stop us.
void allow_interrupts_after_a_second() {
  static const int64_t kFromNs = clock_ns(CLOCK_MONOTONIC) + 1'000'000'000;
  sigset_t interrupts;
  sigemptyset(&interrupts);
  for (const int number : {SIGINT, SIGTERM}) {
    sigaddset(&interrupts, number);
    static_cast<void>(signal(number, [](int received) {
      if (clock_ns(CLOCK_MONOTONIC) >= kFromNs) take_default_action(received);
    }));
  }
  sigprocmask(SIG_UNBLOCK, &interrupts, nullptr);
}

// Starts the alerter. A failure to listen is only a warning, since several ranks on one node may
// have been given the same port, and that must not stop their job.
void post(Alerter& alerter, const Selection& job, LookScheduler& looks) {
  try {
    alerter.listen();
  } catch (const std::runtime_error& why) {
    log_warning(why.what());
  }
  alerter.start(job, looks);
}

Identity identify(uint64_t job) {
  Identity identity{};
  identity.id = random_id();
  identity.job = job;
  identity.boot = own_boot();
  identity.start_unix_ns = clock_ns(CLOCK_REALTIME);
  identity.start_monotonic_ns = clock_ns(CLOCK_MONOTONIC);
  identity.parent_pid = getpid();
  struct stat pids {};
  if (stat("/proc/self/ns/pid", &pids) == 0)
    identity.pid_namespace = format::pid_namespace_of(identity.boot, pids.st_ino);
  return identity;
}

// All of this but the constructor runs in an observer's process.
class Observation {
 public:
  Observation(const LaunchOptions& options, Session& session, Alerter* alerter)
      : options_(options),
        session_(session),
        alerter_(alerter),
        job_{{make_trace_folder(options.folder)}, random_id()},
        identity_(identify(*job_.job)) {}

  [[nodiscard]] const fs::path& folder() const { return job_.folders.front(); }
  [[nodiscard]] uint64_t job() const { return *job_.job; }

  // `watches` is false for an observer that starts once the job has ended.
  Outcome follow(pid_t command, const Observer::Link& link, bool watches) {
    identity_.pid = command;
    Judging judging = session_.judging();
    judging.open_memory = [&](int pid) { return link.open_memory(pid); };
    ProcSampler sampler(folder(), job());
    std::optional<LookScheduler> looks(std::in_place, job_, std::move(judging));
    if (watches) start(sampler, *looks);
    SignalledSnapshots snapshots(job_, session_);
    const JobEnd end = link.await_end([&] { snapshots.request(); });
    if (alerter_ != nullptr) alerter_->stop();
    sampler.finish(command, end.status, end.highest_bytes);
    looks.reset();
    // Helpers such as Python's resource tracker clean up just after the command has ended.
    wait_for_stragglers(job_, std::chrono::milliseconds(2500));
    list_if_untraced(end.status);
    return {job_, end.status};
  }

 private:
  void start(ProcSampler& sampler, LookScheduler& looks) {
    sampler.start([this] { warn_of_deleted_trace(folder()); });
    // The plugin judges each test by itself.
    const bool may_look = options_.keepers != "off" && !options_.pytest;
    if (may_look || (alerter_ != nullptr && alerter_->has_duties()))
      looks.start(may_look, [this](bool is_news) {
        if (alerter_ != nullptr) alerter_->hurry(is_news);
      });
    if (alerter_ != nullptr) post(*alerter_, job_, looks);
  }

  void list_if_untraced(int status) const {
    if (std::ranges::any_of(processes_of(job_), [&](const LiveLedger& process) {
          return process.ledger.identity.pid == identity_.pid;
        }))
      return;
    save_untraced(folder(), identity_, own_host(), options_.command, session_.shows_values(),
                  WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
  }

  const LaunchOptions& options_;
  Session& session_;
  Alerter* alerter_;
  Selection job_;
  Identity identity_;
};

void tell_what_is_lost(const Observer& observer, const char* lost) noexcept try {
  if (!observer.failure().empty() && !is_quiet()) log_warning(lost + observer.failure());
} catch (const std::exception&) {
  return;
}

}  // namespace

Ending launch(const LaunchOptions& options, Session& session, Alerter* alerter,
              const std::function<int(const Outcome&)>& conclude) {
  Observation observation(options, session, alerter);
  // The job's variables, once they are set, would hide what the user has chosen.
  const bool marks_pending = alerter != nullptr && is_folder_chosen(options.folder);
  std::optional<PendingReport> pending;
  const int snapshot_signal =
      format::parse_signal(variable(format::kSignalVariable)).value_or(SIGUSR1);
  pid_t command = 0;
  bool watches = true;
  std::optional<Observer> observer;
  const std::function<int(const Observer::Link&)> observe = [&](const Observer::Link& link) {
    return conclude(observation.follow(command, link, watches));
  };
  const std::function<void()> on_observers_end = [&] {
    tell_what_is_lost(*observer, "the job runs on, with no more warnings, keepers or snapshots: ");
  };
  std::optional<Supervisor> supervisor;
  try {
    export_job(options, session, observation.folder(), observation.job());
    command = supervisor.emplace(options.command).job();
  } catch (const std::exception&) {
    rmdir(observation.folder().c_str());
    throw;
  }

  if (marks_pending) pending.emplace(observation.folder(), observation.job());
  observer.emplace(observe);
  on_observers_end();
  const int status = supervisor->wait(snapshot_signal, *observer, on_observers_end);
  rusage children{};
  getrusage(RUSAGE_CHILDREN, &children);
  supervisor.reset();
  if (observer->pid() == 0) {
    watches = false;
    observer.emplace(observe);
  }
  allow_interrupts_after_a_second();
  const std::optional<int> result = observer->finish({status, int64_t{children.ru_maxrss} * 1024});
  tell_what_is_lost(*observer, "there is no report: ");
  return {status, result};
}

void wait_for_stragglers(const Selection& job, std::chrono::steady_clock::duration patience) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  for (std::chrono::milliseconds pause(5);
       std::chrono::steady_clock::now() < deadline &&
       std::ranges::any_of(processes_of(job), &LiveLedger::running);
       pause = std::min(pause * 3 / 2, std::chrono::milliseconds(200))) {
    std::this_thread::sleep_for(pause);
  }
  collect_live_ledgers(job.folders.front(), *job.job);
}

}  // namespace leakline::cli
