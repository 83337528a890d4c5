#include "report/trace/live.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include <csignal>
#include <fstream>
#include <map>

#include "interpose/format/settings.h"
#include "report/base/usage_error.h"
#include "report/trace/ledger_file.h"

namespace leakline {
namespace {

constexpr int64_t kNsPerSecond = 1'000'000'000;

// Brings the ledger's descriptors up to date with /proc. A process does this for itself in its
// hooks, so only an idle one needs it from us.
void reconcile_descriptors(Ledger& ledger) {
  struct Open {
    std::string name;
    int64_t pinned_bytes;
  };
  std::map<int64_t, Open> open;
  std::error_code error;
  for (fs::directory_iterator entry("/proc/" + std::to_string(ledger.identity.pid) + "/fd", error);
       !error && entry != fs::directory_iterator(); entry.increment(error)) {
    struct stat status {};
    std::error_code closed;
    const bool deleted = stat(entry->path().c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
                         status.st_nlink == 0;
    open[std::stoi(entry->path().filename())] = {fs::read_symlink(entry->path(), closed),
                                                 deleted ? status.st_size : 0};
  }
  // /proc shows no descriptors for a process whose main thread has ended.
  if (error || open.empty()) return;
  for (Resource& resource : ledger.resources) {
    if (resource.role != format::Role::descriptor || !resource.has(format::kLive)) continue;
    const auto found = open.extract(resource.number);
    const Amount now = found ? Amount{1, found.mapped().pinned_bytes} : Amount{};
    if (Cell* cell = ledger.cell(resource.cell)) cell->amount += now - Amount{1, resource.bytes};
    resource.bytes = now.bytes;
    if (!found) resource.flags = 0;
  }
  for (const auto& [number, file] : open) {
    ledger.resources.push_back({.role = format::Role::descriptor,
                                .flags = format::kLive,
                                .cell = kUnseenDescriptors,
                                .name = file.name,
                                .number = number,
                                .bytes = file.pinned_bytes});
    ledger.cell(kUnseenDescriptors)->amount += {1, file.pinned_bytes};
  }
}

// A process that has ended cannot notice that someone outside the job removed a name.
void check_names(Ledger& ledger) {
  struct stat shm {};
  if (stat("/dev/shm", &shm) != 0) return;
  for (Resource& resource : ledger.resources) {
    if (resource.role != format::Role::segment || !resource.has(format::kNamed)) continue;
    bool gone = false;
    if (resource.device == format::kSystemVDevice && shares_our_pids(ledger.identity)) {
      shmid_ds status{};
      gone = shmctl(static_cast<int>(resource.inode), IPC_STAT, &status) != 0 && errno != EACCES;
    } else if (resource.device == shm.st_dev) {
      struct stat status {};
      gone = lstat(resource.name.c_str(), &status) == 0 ? status.st_ino != resource.inode
                                                        : errno == ENOENT;
      if (status.st_ino == resource.inode) resource.bytes = status.st_size;
    }
    if (gone) resource.flags &= ~format::kNamed;
  }
}

}  // namespace

uint64_t own_boot() {
  static const uint64_t boot = [] {
    std::string id;
    std::getline(std::ifstream("/proc/sys/kernel/random/boot_id"), id, '\0');
    return format::hash_text(id);
  }();
  return boot;
}

std::string own_host() {
  utsname system{};
  uname(&system);
  return system.nodename;
}

bool shares_our_pids(const Identity& identity) {
  struct stat ours {};
  return identity.boot == own_boot() && stat("/proc/self/ns/pid", &ours) == 0 &&
         format::pid_namespace_of(identity.boot, ours.st_ino) == identity.pid_namespace;
}

int64_t clock_ns(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return now.tv_sec * kNsPerSecond + now.tv_nsec;
}

bool is_locked(const fs::path& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  return file.get() >= 0 && flock(file.get(), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

LiveLedger read_ledger(const fs::path& path) {
  // The lock is tested before the read, so that a process that exits meanwhile does not seem
  // killed.
  bool locked = is_locked(path);
  LiveLedger result{read_ledger_file(path)};
  Ledger& ledger = result.ledger;
  const Identity self = ledger.identity;
  bool is_stale_copy = !ledger.live_path.empty() && !ledger.has(format::kExited) && !locked;
  if (is_stale_copy && self.boot == own_boot()) {
    try {
      const bool live_locked = is_locked(ledger.live_path);
      Ledger live = read_ledger_file(ledger.live_path);
      if (live.identity.id == self.id) {
        ledger = std::move(live);
        locked = live_locked;
        is_stale_copy = false;
      }
    } catch (const Unreadable&) {  // NOLINT(bugprone-empty-catch): the copy serves, with a warning
    }
  }
  const bool ended_by_exec = std::ranges::any_of(ledger.resources, [&](const Resource& resource) {
    return resource.role == format::Role::launch && resource.has(format::kLive) &&
           resource.number == self.pid;
  });
  if (is_stale_copy && !ended_by_exec && ledger.damage.empty()) {
    ledger.damage =
        "it is only an early copy; the live ledger is " + ledger.live_path + " on " + ledger.host;
  }
  if (self.boot == own_boot()) check_names(ledger);
  result.running = locked && !ledger.has(format::kExited);
  result.elapsed_ns = (int64_t{ledger.last_event} + 1) << format::kTickShift;
  if (result.running && self.boot == own_boot()) {
    const int64_t idle_since = result.elapsed_ns;
    result.elapsed_ns = std::max<int64_t>(clock_ns(CLOCK_MONOTONIC) - self.start_monotonic_ns, 0);
    if (result.elapsed_ns > idle_since && shares_our_pids(self)) reconcile_descriptors(ledger);
  }
  return result;
}

bool is_alive(const Identity& knower, int pid) {
  return pid > 0 && shares_our_pids(knower) && (kill(pid, 0) == 0 || errno == EPERM);
}

std::optional<fs::path> mapped_ledger(int pid) {
  std::ifstream maps("/proc/" + std::to_string(pid) + "/maps");
  for (std::string line; std::getline(maps, line);) {
    if (line.ends_with(format::kLedgerSuffix) && line.find('/') != std::string::npos)
      return line.substr(line.find('/'));
  }
  return std::nullopt;
}

std::optional<fs::path> folder_of_process(int pid) {
  const std::string name = std::to_string(pid);
  if (!fs::exists("/proc/" + name)) throw UsageError("there is no process or folder " + name);
  auto ledger = mapped_ledger(pid);
  std::ifstream children("/proc/" + name + "/task/" + name + "/children");
  for (int child = 0; !ledger && children >> child;) ledger = mapped_ledger(child);
  if (!ledger) return std::nullopt;
  const std::string folder = read_ledger_header(*ledger).folder;
  return folder.empty() ? ledger->parent_path() : fs::path(folder);
}

}  // namespace leakline
