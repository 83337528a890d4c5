#include "report/watch/watcher.h"

#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fstream>
#include <iterator>
#include <sstream>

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

Watcher::Watched::Watched(const fs::path& path)
    : ledger(path), pidfd(static_cast<int>(syscall(kPidfdOpen, ledger.identity().pid, 0))) {}

Watcher::Watcher(fs::path folder, uint64_t job) : folder_(std::move(folder)), job_(job) {
  // Each process takes two descriptors. The job has started, and so keeps the limit that it had.
  rlimit descriptors{};
  getrlimit(RLIMIT_NOFILE, &descriptors);
  descriptors.rlim_cur = descriptors.rlim_max;
  setrlimit(RLIMIT_NOFILE, &descriptors);
  try {
    thread_ = std::jthread([this](const std::stop_token& stop) { watch(stop); });
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): the job's own pulses serve
  }
}

void Watcher::watch(const std::stop_token& stop) {
  const double started = Ration::seconds_on(CLOCK_MONOTONIC);
  std::mutex mutex;
  std::unique_lock lock(mutex);
  for (double pause = kShortestPause;;) {
    std::condition_variable_any().wait_for(lock, stop, std::chrono::duration<double>(pause),
                                           [] { return false; });
    if (stop.stop_requested()) return;
    const double cpu_before = Ration::seconds_on(CLOCK_THREAD_CPUTIME_ID);
    find_new_processes();
    std::erase_if(processes_, [](const auto& process) { return !follow_death(*process); });
    const double cost = Ration::seconds_on(CLOCK_THREAD_CPUTIME_ID) - cpu_before + take_readings();
    // A young job's curves need more points than the share of time would give them.
    const double age = Ration::seconds_on(CLOCK_MONOTONIC) - started;
    pause = std::max({kShortestPause, std::min(age / 128, kLongestPause),
                      std::min(cost / kShareOfTime, age / 32)});
  }
}

void Watcher::find_new_processes() {
  std::error_code error;
  const fs::file_time_type changed = fs::last_write_time(folder_, error);
  if (error || changed == folder_settled_at_) return;
  // A later change within the same tick of the file system's clock would leave that time as it is.
  bool is_settled = fs::file_time_type::clock::now() - changed > std::chrono::seconds(2);
  std::set<fs::path> present;
  for (fs::directory_iterator entry(folder_, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    const fs::path& path = entry->path();
    if (!path.native().ends_with(format::kLedgerSuffix)) continue;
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
  seen_ = std::move(present);
  if (is_settled) folder_settled_at_ = changed;
}

bool Watcher::follow_death(Watched& process) {
  if (process.ledger.is_running()) return true;
  if (process.ledger.has_exited()) return false;
  auto status = status_from_pidfd(process.pidfd.get());
  if (!status) status = status_of_zombie(process.ledger.identity().pid);
  if (status && signal_in(*status) != 0) process.ledger.set(death_by(*status, process.ledger));
  return !status && ++process.rounds_since_end < kRoundsToWaitForStatus;
}

double Watcher::take_readings() {
  page_walks_.maybe([&] { share_out_pages(); });
  const double cpu_before = Ration::seconds_on(CLOCK_THREAD_CPUTIME_ID);
  for (const auto& process : processes_) {
    auto status = read_kernel_status(process->ledger.identity().pid);
    if (!status || !process->ledger.is_running()) continue;
    status->memory.discount = process->discount;
    process->ledger.add(status->memory);
  }
  return Ration::seconds_on(CLOCK_THREAD_CPUTIME_ID) - cpu_before;
}

// A parent's discount goes to its forked children, so that the sum stays right when they end.
void Watcher::share_out_pages() {
  std::vector<int> pids;
  pids.reserve(processes_.size());
  for (const auto& process : processes_)
    pids.push_back(process->rounds_since_end == 0 ? process->ledger.identity().pid : 0);
  const std::vector<float> discounts = read_discounts(pids);
  std::multimap<uint64_t, Watched*> children;
  for (size_t index = 0; index < processes_.size(); ++index) {
    if (discounts[index] < 0) continue;
    Watched* process = processes_[index].get();
    process->discount = discounts[index];
    children.emplace(process->ledger.identity().forked_from, process);
  }
  for (const auto& [forked_from, parent] : children) {
    const auto [first, end] = children.equal_range(parent->ledger.identity().id);
    if (forked_from != 0 || first == end) continue;
    const float each =
        std::exchange(parent->discount, 0) / static_cast<float>(std::distance(first, end));
    std::for_each(first, end, [&](const auto& child) { child.second->discount += each; });
  }
}

void Watcher::finish(int pid, int wait_status, int64_t highest_bytes) {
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
