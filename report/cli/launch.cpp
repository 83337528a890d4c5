#include "report/cli/launch.h"

#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <random>
#include <thread>

#include "interpose/format/settings.h"
#include "interpose/format/snapshot_rate.h"
#include "report/cli/job_environment.h"
#include "report/cli/log.h"
#include "report/cli/supervisor.h"
#include "report/trace/writers.h"
#include "report/watch/watcher.h"

namespace leakline::cli {
namespace {

uint64_t random_id() {
  std::random_device source;
  return std::uniform_int_distribution<uint64_t>(1)(source);
}

// Takes snapshots on a thread of its own, so that a slow disk holds up none of the job's signals.
class Snapshots {
 public:
  Snapshots(Selection job, std::function<void(const Selection&)> on_saved)
      : job_(std::move(job)), on_saved_(std::move(on_saved)) {}

  void request() {
    if (!rate_.admits(clock_ns(CLOCK_MONOTONIC))) {
      if (!std::exchange(warned_, true) && !is_quiet())
        log_warning(format::SnapshotRate::kExceeded);
      return;
    }
    if (waiting_++ > 0) return;
    try {
      worker_ = std::jthread([this] {
        do take();
        while (--waiting_ > 0);
      });
    } catch (const std::system_error& why) {
      waiting_ = 0;
      log_warning(std::string("no snapshot: ") + why.what());
    }
  }

 private:
  void take() const {
    try {
      Selection at = job_;
      at.at = save_snapshot(job_.folders.front(), job_.job);
      on_saved_(at);
    } catch (const std::exception& why) {
      log_warning(std::string("no snapshot: ") + why.what());
    }
  }

  Selection job_;
  std::function<void(const Selection&)> on_saved_;
  format::SnapshotRate rate_;
  bool warned_ = false;
  std::atomic<int> waiting_ = 0;
  std::jthread worker_;
};

std::vector<LiveLedger> processes_of(const Selection& job) {
  if (!fs::is_directory(job.folders.front())) return {};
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

// Several ranks on one node may have been given one port, and that must not stop their job.
void post(Sentry& sentry, const Selection& job) {
  try {
    sentry.listen();
  } catch (const std::runtime_error& why) {
    log_warning(why.what());
  }
  sentry.start(job);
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

}  // namespace

Outcome launch(const LaunchOptions& options, const Judging& judging, Sentry* sentry,
               const std::function<void(const Selection&)>& on_snapshot) {
  const fs::path folder = make_trace_folder(options.folder);
  const uint64_t job = random_id();
  export_job(options, folder, job);
  Identity identity = identify(job);

  Outcome outcome{{{folder}, job, {}, {}}};
  try {
    Supervisor supervisor(options.command);
    identity.pid = supervisor.job();
    Watcher watcher(folder, job);
    Lookout lookout(outcome.selection, judging);
    if (sentry != nullptr) post(*sentry, outcome.selection);
    // The plugin judges each test by itself.
    const bool may_look = options.keepers != "off" && !options.pytest;
    if (may_look || (sentry != nullptr && sentry->has_duties()))
      lookout.start(may_look, [sentry] {
        if (sentry != nullptr) sentry->hurry();
      });
    Snapshots snapshots(outcome.selection, on_snapshot);
    outcome.status =
        supervisor.wait(format::parse_signal(variable(format::kSignalVariable)).value_or(SIGUSR1),
                        [&] { snapshots.request(); });
    if (sentry != nullptr) sentry->stop();
    rusage children{};
    getrusage(RUSAGE_CHILDREN, &children);
    watcher.finish(identity.pid, outcome.status, int64_t{children.ru_maxrss} * 1024);
  } catch (const CannotStart&) {
    rmdir(folder.c_str());
    throw;
  }
  allow_interrupts_after_a_second();
  try {
    // Helpers such as Python's resource tracker clean up just after the command has ended.
    wait_for_stragglers(outcome.selection, std::chrono::milliseconds(2500));
    const bool was_traced = std::ranges::any_of(
        processes_of(outcome.selection),
        [&](const auto& process) { return process.ledger.identity.pid == identity.pid; });
    const int status =
        WIFEXITED(outcome.status) ? WEXITSTATUS(outcome.status) : 128 + WTERMSIG(outcome.status);
    if (!was_traced) save_untraced(folder, identity, own_host(), options.command, status);
  } catch (const std::runtime_error& why) {
    log_warning(why.what());
  }
  return outcome;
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
