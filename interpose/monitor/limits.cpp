#include "interpose/monitor/limits.h"

#include <sys/statfs.h>
#include <unistd.h>

#include "interpose/ledger/file.h"
#include "interpose/sys/files.h"

namespace leakline {
namespace {

constexpr uint64_t kUnlimited = INT64_MAX;

uint64_t room(std::optional<uint64_t> limit, uint64_t used) {
  const uint64_t most = std::min(limit.value_or(kUnlimited), kUnlimited);
  return most == kUnlimited ? most : most > used ? most - used : 1;
}

struct CgroupRoom {
  uint64_t memory = kUnlimited;
  uint64_t below_high = kUnlimited;
  uint64_t tasks = kUnlimited;
};

// The page cache can be reclaimed, so it does not count as used.
uint64_t room_under(std::string_view folder, std::string_view limit_file, bool unified) {
  Text<4096> use;
  const auto limit = sys::read_number(Path(folder, limit_file).c_str());
  if (!limit || !sys::read_file(Path(folder, "/memory.stat").c_str(), use)) return kUnlimited;
  return room(limit,
              sys::number_after(use, unified ? "anon " : "\ntotal_rss ").value_or(0) +
                  sys::number_after(use, unified ? "\nshmem " : "\ntotal_shmem ").value_or(0));
}

// Saves the cgroup's count of OOM kills. If the process is killed, the report compares the count at
// that time with the saved one.
void record_oom_counter(const Path& path) {
  format::Header& header = ledger::header();
  Text<512> events;
  if (header.oom_counter != 0) {
    const auto& known = ledger::at<format::Text>(header.oom_counter);
    if (path.view() == std::string_view(format::tail_of<char>(&known), known.length)) return;
  }
  sys::read_file(path.c_str(), events);
  const auto kills = sys::number_after(events, "\noom_kill ");
  if (!kills) return;
  header.oom_kills_before = static_cast<uint32_t>(*kills);
  header.oom_counter = ledger::add_text(path);
}

// Any ancestor's limit applies. A container sees its own group as the root.
CgroupRoom room_in_cgroups() {
  CgroupRoom least;
  sys::for_each_line("/proc/self/cgroup", [&](std::string_view line) {
    take_field(line, ':');
    const std::string_view controllers = take_field(line, ':');
    const bool unified = controllers.empty();
    if (!unified && controllers != "memory" && controllers != "pids") return;
    bool has_counter = false;
    for (std::string_view group = line == "/" ? "" : line;; group = folder_of(group)) {
      const Path folder("/sys/fs/cgroup", unified ? "" : "/", controllers, group);
      const Path counter(folder, unified ? "/memory.events" : "/memory.oom_control");
      if (!has_counter &&
          (has_counter = sys::call(SYS_faccessat, AT_FDCWD, counter.c_str(), R_OK) == 0))
        record_oom_counter(counter);
      least.memory =
          std::min(least.memory,
                   room_under(folder, unified ? "/memory.max" : "/memory.limit_in_bytes", unified));
      if (unified)
        least.below_high = std::min(least.below_high, room_under(folder, "/memory.high", true));
      if (const auto most = sys::read_number(Path(folder, "/pids.max").c_str())) {
        least.tasks = std::min(
            least.tasks,
            room(most, sys::read_number(Path(folder, "/pids.current").c_str()).value_or(0)));
      }
      if (!contains(group, "/")) break;
    }
  });
  return least;
}

uint64_t room_in_address_space() {
  const uint64_t limit = sys::soft_limit(RLIMIT_AS);
  if (limit >= kUnlimited) return kUnlimited;
  return room(limit, sys::read_number("/proc/thread-self/statm").value_or(0) * arch::kPage);
}

}  // namespace

void record_limits(const Totals& held) {
  const auto count = [&](Kind kind) {
    return static_cast<uint64_t>(std::max<int64_t>(held[index_of(kind)].count, 0));
  };
  const auto known = [](uint64_t value) {
    return static_cast<int64_t>(value >= kUnlimited ? 0 : value);
  };

  Text<256> machine;
  sys::read_file("/proc/meminfo", machine);
  const auto available_kib = sys::number_after(machine, "MemAvailable:");
  const CgroupRoom cgroups = room_in_cgroups();
  const uint64_t memory =
      std::min(available_kib ? *available_kib * 1024 : kUnlimited, cgroups.memory);
  const uint64_t own_tasks = count(Kind::thread) + count(Kind::child);
  const uint64_t tasks =
      std::min({cgroups.tasks, room(sys::soft_limit(RLIMIT_NPROC), own_tasks),
                room(sys::read_number("/proc/sys/kernel/pid_max"), own_tasks),
                room(sys::read_number("/proc/sys/kernel/threads-max"), own_tasks)});
  struct statfs shm {};
  sys::call(SYS_statfs, "/dev/shm", &shm);
  constexpr uint64_t kMappingsPerThread = 2;
  ledger::header().more_room = {known(room_in_address_space()), known(cgroups.below_high)};
  ledger::header().limits = {
      {known(room(sys::soft_limit(RLIMIT_NOFILE), count(Kind::fd))),
       known(shm.f_blocks == 0 ? 0 : std::max<uint64_t>(shm.f_bavail * shm.f_bsize, 1)),
       known(shm.f_ffree), known(memory),
       known(room(sys::read_number("/proc/sys/vm/max_map_count"),
                  count(Kind::mmap) + kMappingsPerThread * count(Kind::thread))),
       known(tasks)},
      ledger::now()};
}

}  // namespace leakline
