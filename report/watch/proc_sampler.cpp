#include "report/watch/proc_sampler.h"

#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fstream>
#include <iterator>
#include <sstream>

#include "report/knowledge/ray.h"
#include "report/trace/shared_pages.h"
#include "report/trace/trace.h"

namespace leakline {
namespace {

// Old headers lack this number, which is the same on every processor.
constexpr long kPidfdOpen = 434;
constexpr double kShareOfTime = 0.001;
constexpr double kShortestPause = 0.05;
constexpr double kLongestPause = 5;
// A killed process lets go of its ledger before the kernel has its status.
constexpr int kRoundsToWaitForStatus = 20;

// From Linux 6.15 a pidfd keeps the status of a process that has been waited for.
std::optional<int> status_from_pidfd(int pidfd) {
  constexpr uint64_t kExitInfo = 1 << 3;
  struct {
    uint64_t mask = kExitInfo;
    std::array<uint32_t, 13> unused{};
    int32_t status = 0;
  } info;
  if (ioctl(pidfd, _IOWR(0xff, 11, decltype(info)), &info) != 0 || (info.mask & kExitInfo) == 0)
    return std::nullopt;
  return info.status;
}

std::optional<int> status_of_zombie(int pid) {
  constexpr size_t kStatusAfterName = 49;
  std::string line;
  std::getline(std::ifstream("/proc/" + std::to_string(pid) + "/stat"), line, '\0');
  std::istringstream rest(line.substr(line.rfind(')') + 1));
  const std::vector<std::string> fields(std::istream_iterator<std::string>(rest), {});
  if (fields.size() <= kStatusAfterName || fields[0] != "Z") return std::nullopt;
  return std::stoi(fields[kStatusAfterName]);
}

int signal_in(int wait_status) { return WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : 0; }

Death death_by(int wait_status, const WatchedLedger& ledger) {
  try {
    return {signal_in(wait_status), count_oom_kills(ledger.read())};
  } catch (const Unreadable&) {
    return {signal_in(wait_status)};
  }
}

}  // namespace

ProcSampler::Watched::Watched(const fs::path& file)
    : path(file),
      ledger(file),
      pidfd(static_cast<int>(syscall(kPidfdOpen, ledger.identity().pid, 0))) {}

void ProcSampler::start(std::function<void()> on_deletion) {
  on_deletion_ = std::move(on_deletion);
  // Watching a process takes two descriptors, so we raise our limit. The job has started already,
  // and so does not inherit the change.
  rlimit descriptors{};
  getrlimit(RLIMIT_NOFILE, &descriptors);
  descriptors.rlim_cur = descriptors.rlim_max;
  setrlimit(RLIMIT_NOFILE, &descriptors);
  thread_ = std::jthread([this](const std::stop_token& stop) { watch(stop); });
}

void ProcSampler::watch(const std::stop_token& stop) {
  const double started = TimeBudget::seconds_on(CLOCK_MONOTONIC);
  std::mutex mutex;
  std::unique_lock lock(mutex);
  for (double pause = kShortestPause;;) {
    std::condition_variable_any().wait_for(lock, stop, std::chrono::duration<double>(pause),
                                           [] { return false; });
    if (stop.stop_requested()) return;
    const double cpu_before = TimeBudget::seconds_on(CLOCK_THREAD_CPUTIME_ID);
    if (!find_new_processes() && on_deletion_) std::exchange(on_deletion_, nullptr)();
    std::erase_if(processes_, [](const auto& process) { return !follow_death(*process); });
    const double cost =
        TimeBudget::seconds_on(CLOCK_THREAD_CPUTIME_ID) - cpu_before + take_readings();
    // A young job's curves need more points than the share of time would give them.
    const double age = TimeBudget::seconds_on(CLOCK_MONOTONIC) - started;
    pause = std::max({kShortestPause, std::min(age / 128, kLongestPause),
                      std::min(cost / kShareOfTime, age / 32)});
  }
}

bool ProcSampler::find_new_processes() {
  std::error_code error;
  const fs::file_time_type changed = fs::last_write_time(folder_, error);
  if (error || changed == folder_settled_at_) return error != std::errc::no_such_file_or_directory;
  // The folder's modification time is trusted only once it is old, since a second change within one
  // tick of the file system's clock would leave it the same.
  bool is_settled = fs::file_time_type::clock::now() - changed > std::chrono::seconds(2);
  std::set<fs::path> present;
  try {
    for (const fs::path& path : files_in(folder_, format::kLedgerSuffix, job_)) {
      try {
        if (!seen_.contains(path)) {
          auto process = std::make_unique<Watched>(path);
          if (process->ledger.identity().job == job_ && shares_our_pids(process->ledger.identity()))
            processes_.push_back(std::move(process));
        }
        present.insert(path);
      } catch (const Unreadable&) {
        is_settled = false;
      }
    }
  } catch (const std::runtime_error&) {
    return true;  // the next round tells whether it has gone
  }
  seen_ = std::move(present);
  if (is_settled) folder_settled_at_ = changed;
  // A process that is folded removes its own ledger, but only once it has marked it as exited.
  return std::ranges::none_of(processes_, [&](const auto& process) {
    return !seen_.contains(process->path) && !fs::exists(process->path, error) &&
           !process->ledger.has_exited() && process->ledger.is_running();
  });
}

bool ProcSampler::follow_death(Watched& process) {
  if (process.ledger.is_running()) return true;
  if (process.ledger.has_exited()) return false;
  auto status = status_from_pidfd(process.pidfd.get());
  if (!status) status = status_of_zombie(process.ledger.identity().pid);
  if (status && signal_in(*status) != 0) process.ledger.set(death_by(*status, process.ledger));
  return !status && ++process.rounds_since_end < kRoundsToWaitForStatus;
}

double ProcSampler::take_readings() {
  // Without a pause, the first workers would get the whole allowance within their first second.
  constexpr double kPausePerWalk = 30;
  const double now = TimeBudget::seconds_on(CLOCK_MONOTONIC);
  const double cpu_before_walk = TimeBudget::seconds_on(CLOCK_THREAD_CPUTIME_ID);
  if (now >= next_walk_) page_walks_.maybe([&] { share_out_pages(); });
  const double cpu_before = TimeBudget::seconds_on(CLOCK_THREAD_CPUTIME_ID);
  next_walk_ = std::max(next_walk_, now + kPausePerWalk * (cpu_before - cpu_before_walk));
  for (const auto& process : processes_) {
    auto status = read_kernel_status(process->ledger.identity().pid);
    if (!status || !process->ledger.is_running()) continue;
    status->memory.discount = process->discount;
    process->ledger.add(status->memory);
    if (process->may_be_ray_worker) note_ray_title(*process);
  }
  return TimeBudget::seconds_on(CLOCK_THREAD_CPUTIME_ID) - cpu_before;
}

void ProcSampler::note_ray_title(Watched& process) const {
  constexpr size_t kMostTitles = 8;
  const Identity& self = process.ledger.identity();
  const std::string command = kernel_file(proc_folder(self.pid) / "cmdline");
  process.may_be_ray_worker =
      command.starts_with(kRayTitlePrefix) || command.find(kRayWorkerScript) != std::string::npos;
  const std::string title(actor_or_task_in(command.substr(0, command.find('\0'))));
  if (title.empty() || process.ray_titles.size() == kMostTitles ||
      std::ranges::count(process.ray_titles, title) != 0)
    return;
  process.ray_titles.push_back(title);
  save_ray_titles(folder_, job_, self.id, process.ray_titles);
}

void ProcSampler::share_out_pages() {
  std::vector<Watched*> running;
  std::vector<Identity> identities;
  for (const auto& process : processes_) {
    if (process->rounds_since_end != 0) continue;
    running.push_back(process.get());
    identities.push_back(process->ledger.identity());
  }
  const std::vector<float> discounts = read_discounts(identities);
  for (size_t index = 0; index < running.size(); ++index) {
    if (discounts[index] >= 0) running[index]->discount = discounts[index];
  }
}

void ProcSampler::finish(int pid, int wait_status, int64_t highest_bytes) {
  thread_ = {};
  find_new_processes();
  for (const auto& process : processes_) {
    if (process->ledger.identity().pid != pid || signal_in(wait_status) == 0) {
      follow_death(*process);
      continue;
    }
    Death death = death_by(wait_status, process->ledger);
    death.highest = static_cast<float>(highest_bytes);
    process->ledger.set(death);
  }
}

}  // namespace leakline
