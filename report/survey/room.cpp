#include "report/survey/room.h"

#include <sys/statvfs.h>

#include <sstream>

#include "report/trace/address_space.h"
#include "report/trace/kernel.h"

namespace leakline {
namespace {

// Infinite for "max" and "unlimited", and if the label is missing.
double limit_in(const std::string& text, std::string_view label = "") {
  const auto number = static_cast<double>(field_of(text, label).value_or(0));
  return number > 0 && number < 1e18 ? number : INFINITY;
}

double amount_in(const std::string& text, std::string_view label = "") {
  return static_cast<double>(field_of(text, label).value_or(0));
}

void lower(Room& room, Limit limit, double left) {
  double& least = room[static_cast<size_t>(limit)];
  least = std::min(least, std::max(left, 0.0));
}

// The page cache can be reclaimed, so it does not count as used.
void lower_by_cgroup(Room& room, const fs::path& folder, bool is_unified) {
  const std::string use = '\n' + kernel_file(folder / "memory.stat");
  const double used = amount_in(use, is_unified ? "\nanon " : "\ntotal_rss ") +
                      amount_in(use, is_unified ? "\nshmem " : "\ntotal_shmem ");
  lower(
      room, Limit::memory,
      limit_in(kernel_file(folder / (is_unified ? "memory.max" : "memory.limit_in_bytes"))) - used);
  lower(room, Limit::memory_high, limit_in(kernel_file(folder / "memory.high")) - used);
  lower(
      room, Limit::tasks,
      limit_in(kernel_file(folder / "pids.max")) - amount_in(kernel_file(folder / "pids.current")));
}

}  // namespace

Room read_room(int pid, double descriptors) {
  Room room;
  room.fill(INFINITY);
  const std::string limits = kernel_file(proc_folder(pid) / "limits");
  const std::string status = kernel_file(proc_folder(pid) / "status");
  lower(room, Limit::descriptors, limit_in(limits, "Max open files") - descriptors);
  lower(room, Limit::address_space,
        limit_in(limits, "Max address space") - 1024 * amount_in(status, "\nVmSize:"));
  lower(room, Limit::memory, 1024 * limit_in(kernel_file("/proc/meminfo"), "MemAvailable:"));
  lower(room, Limit::mappings,
        limit_in(kernel_file("/proc/sys/vm/max_map_count")) -
            static_cast<double>(read_mappings(pid).size()));
  lower(room, Limit::tasks,
        std::min({limit_in(limits, "Max processes"),
                  limit_in(kernel_file("/proc/sys/kernel/pid_max")),
                  limit_in(kernel_file("/proc/sys/kernel/threads-max"))}) -
            amount_in(status, "\nThreads:"));
  if (struct statvfs shm{}; statvfs((proc_folder(pid) / "root/dev/shm").c_str(), &shm) == 0) {
    if (shm.f_blocks != 0)
      lower(room, Limit::shm_bytes, static_cast<double>(shm.f_bavail * shm.f_frsize));
    if (shm.f_files != 0) lower(room, Limit::shm_files, static_cast<double>(shm.f_ffree));
  }
  // The limit of any ancestor applies. The paths are as our own cgroup namespace has them.
  std::istringstream lines(kernel_file(proc_folder(pid) / "cgroup"));
  for (std::string number, controllers, path; std::getline(lines, number, ':') &&
                                              std::getline(lines, controllers, ':') &&
                                              std::getline(lines, path);) {
    if (!controllers.empty() && controllers != "memory" && controllers != "pids") continue;
    fs::path folder = fs::path("/sys/fs/cgroup") / controllers;
    lower_by_cgroup(room, folder, controllers.empty());
    for (const fs::path& name : fs::path(path).relative_path())
      lower_by_cgroup(room, folder /= name, controllers.empty());
  }
  return room;
}

}  // namespace leakline
