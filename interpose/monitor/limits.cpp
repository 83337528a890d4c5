#include "interpose/monitor/limits.h"

#include <sys/statfs.h>

#include "interpose/ledger/file.h"
#include "interpose/sys/files.h"

namespace leakline {
namespace {

constexpr uint64_t kUnlimited = INT64_MAX;

uint64_t room(std::optional<uint64_t> limit, uint64_t used) {
  const uint64_t most = std::min(limit.value_or(kUnlimited), kUnlimited);
  return most == kUnlimited ? most : most > used ? most - used : 1;
}

// The page cache can be reclaimed, so it does not count as used.
uint64_t room_in_cgroup(std::string_view folder, bool unified) {
  Text<4096> use;
  const auto limit =
      sys::read_number(Path(folder, unified ? "/memory.max" : "/memory.limit_in_bytes").c_str());
  if (!limit || !sys::read_file(Path(folder, "/memory.stat").c_str(), use)) return kUnlimited;
  return room(limit,
              sys::number_after(use, unified ? "anon " : "\ntotal_rss ").value_or(0) +
                  sys::number_after(use, unified ? "\nshmem " : "\ntotal_shmem ").value_or(0));
}

// Any ancestor's limit applies. A container sees its own group as the root.
void apply_cgroups(uint64_t& memory, uint64_t& tasks) {
  sys::for_each_line("/proc/self/cgroup", [&](std::string_view line) {
    take_field(line, ':');
    const std::string_view controllers = take_field(line, ':');
    const bool unified = controllers.empty();
    if (!unified && controllers != "memory" && controllers != "pids") return;
    for (std::string_view group = line == "/" ? "" : line;; group = folder_of(group)) {
      const Path folder("/sys/fs/cgroup", unified ? "" : "/", controllers, group);
      memory = std::min(memory, room_in_cgroup(folder, unified));
      if (const auto most = sys::read_number(Path(folder, "/pids.max").c_str())) {
        tasks = std::min(
            tasks, room(most, sys::read_number(Path(folder, "/pids.current").c_str()).value_or(0)));
      }
      if (!contains(group, "/")) break;
    }
  });
}

}  // namespace

format::Limits measure_limits(const Totals& held) {
  const auto count = [&](Kind kind) {
    return static_cast<uint64_t>(std::max<int64_t>(held[index_of(kind)].count, 0));
  };
  const auto known = [](uint64_t value) {
    return static_cast<int64_t>(value >= kUnlimited ? 0 : value);
  };

  Text<256> machine;
  sys::read_file("/proc/meminfo", machine);
  const auto available_kib = sys::number_after(machine, "MemAvailable:");
  uint64_t memory = available_kib ? *available_kib * 1024 : kUnlimited;
  const uint64_t own_tasks = count(Kind::thread) + count(Kind::child);
  uint64_t tasks = std::min({room(sys::soft_limit(RLIMIT_NPROC), own_tasks),
                             room(sys::read_number("/proc/sys/kernel/pid_max"), own_tasks),
                             room(sys::read_number("/proc/sys/kernel/threads-max"), own_tasks)});
  apply_cgroups(memory, tasks);
  struct statfs shm {};
  sys::call(SYS_statfs, "/dev/shm", &shm);
  constexpr uint64_t kMappingsPerThread = 2;
  return {{known(room(sys::soft_limit(RLIMIT_NOFILE), count(Kind::fd))),
           known(shm.f_blocks == 0 ? 0 : std::max<uint64_t>(shm.f_bavail * shm.f_bsize, 1)),
           known(shm.f_ffree), known(memory),
           known(room(sys::read_number("/proc/sys/vm/max_map_count"),
                      count(Kind::mmap) + kMappingsPerThread * count(Kind::thread))),
           known(tasks)},
          ledger::now()};
}

}  // namespace leakline
