#include "report/trace/writers.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "report/base/usage_error.h"
#include "report/model/process_text.h"
#include "report/trace/ledger_file.h"
#include "report/trace/records.h"

namespace leakline {
namespace {

// Making its folder claims a number for the whole job.
std::pair<int, fs::path> claim_snapshot(const fs::path& folder) {
  const auto taken = snapshots_in(folder);
  for (int number = taken.empty() ? 1 : taken.rbegin()->first + 1;; ++number) {
    const fs::path path = folder / (std::string(format::kSnapshotFolder) + std::to_string(number));
    if (mkdir(path.c_str(), 0700) == 0) return {number, path};
    if (errno != EEXIST)
      throw std::system_error(errno, std::generic_category(), "cannot make " + path.string());
  }
}

// Calls visit(path, ledger). The report says which files cannot be read.
template <class Visit>
void for_each_ledger(const fs::path& folder, std::optional<uint64_t> job, Visit visit) {
  for (const fs::path& path : files_in(folder, format::kLedgerSuffix, job)) {
    try {
      if (!job || read_ledger_header(path).identity.job == *job) visit(path, read_ledger(path));
    } catch (const Unreadable&) {
      continue;
    }
  }
}

// False if the live ledger is out of our reach.
bool update_copy(const fs::path& path, const Ledger& ledger) {
  if (ledger.live_path.empty() || !ledger.damage.empty() || ledger.has(format::kExited))
    return false;
  const std::string bytes = read_regular_file(ledger.live_path);
  if (parse_ledger(bytes).identity.id != ledger.identity.id) return false;
  write_whole_file(path, bytes, true);
  return true;
}

// Tells a running process never to reuse the cells that a snapshot refers to, nor to remove its
// ledger.
void keep_for_snapshot(const fs::path& path, const Ledger& ledger) {
  const fs::path live = ledger.live_path.empty() ? path : fs::path(ledger.live_path);
  const Descriptor file(open(live.c_str(), O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  format::Header header{};
  if (pread(file.get(), &header, sizeof header, 0) != sizeof header ||
      header.identity.id != ledger.identity.id || header.version == 1)
    return;
  const auto set = [&](size_t offset) {
    if (pwrite(file.get(), "\1", 1, static_cast<off_t>(offset)) != 1)
      throw std::system_error(errno, std::generic_category(), "cannot write " + live.string());
  };
  set(offsetof(format::Header, in_snapshot));
  for (const Cell& cell : ledger.cells) {
    if (cell.ref >= format::kFirstRecord && !cell.amount.empty())
      set(cell.ref * format::kLine + offsetof(format::Head, cell.in_snapshot));
  }
}

}  // namespace

int save_snapshot(const fs::path& folder, std::optional<uint64_t> job) {
  std::optional<std::pair<int, fs::path>> snapshot;
  for_each_ledger(folder, job, [&](const fs::path& path, const LiveLedger& live) {
    if (!snapshot) snapshot = claim_snapshot(folder);
    // A process on another host may be running too, for all that its copy can tell.
    const bool may_be_running = !live.ledger.live_path.empty() &&
                                !live.ledger.has(format::kExited) &&
                                live.ledger.identity.boot != own_boot();
    if (!live.running && !may_be_running) return;
    if (live.running) keep_for_snapshot(path, live.ledger);
    const uint32_t flags = format::kWholeJob | (live.running ? format::kWasRunning : 0U);
    write_whole_file(snapshot->second / path.stem().concat(format::kSnapshotSuffix),
                     serialize(snapshot_of(live.ledger, flags, live.elapsed_ns)));
    if (live.running) update_copy(path, live.ledger);
  });
  if (!snapshot) throw UsageError(folder.string() + " holds no leakline trace");
  write_whole_file(snapshot->second / format::kWholeJobMark,
                   serialize(WholeJobMark{job.value_or(0), clock_ns(CLOCK_REALTIME)}));
  return snapshot->first;
}

void save_untraced(const fs::path& folder, const Identity& identity, const std::string& host,
                   const std::vector<std::string>& command, bool keeps_values, int exit_status) {
  std::string arguments;
  for (const std::string& argument : keeps_values ? command : without_values(command))
    arguments += argument + '\0';
  arguments.resize(std::min(arguments.size(), format::kMaxCommand));
  const auto lines =
      static_cast<uint16_t>((sizeof(format::Text) + arguments.size()) / format::kLine + 1);
  format::Text text = {{.lines = lines, .type = format::Type::text}, arguments.size()};
  std::string body = std::string(bytes_of(text.length)) + arguments;
  body.resize(lines * format::kLine - sizeof text.head);
  text.head.check = static_cast<uint16_t>(format::checksum(body.data(), body.size()));

  format::Header header{};
  header.magic = format::kLedgerMagic;
  header.version = format::kVersion;
  header.identity = {identity.id,
                     identity.job,
                     identity.forked_from,
                     identity.boot,
                     identity.pid_namespace,
                     identity.start_unix_ns,
                     identity.start_monotonic_ns,
                     identity.pid,
                     identity.parent_pid,
                     identity.rank};
  host.copy(header.identity.host.data(), header.identity.host.size() - 1);
  header.identity_check = format::checksum(&header.identity, sizeof header.identity);
  header.command = format::kFirstRecord;
  header.traits = format::kUntraced | format::kExited | (keeps_values ? format::kKeepsValues : 0U);
  header.exit_status = exit_status;
  header.used = header.reserved = format::kFirstRecord + lines;
  write_whole_file(folder / name_for_job("untraced-" + std::to_string(identity.id), identity.job,
                                         format::kLedgerSuffix),
                   std::string(bytes_of(header)).append(bytes_of(text.head)).append(body));
}

void collect_live_ledgers(const fs::path& folder, uint64_t job) {
  for_each_ledger(folder, job, [](const fs::path& path, const LiveLedger& live) {
    if (live.running || !update_copy(path, live.ledger)) return;
    // The copy is now the final one.
    std::string bytes = read_regular_file(path);
    std::memset(bytes.data() + offsetof(format::Header, live_path), 0, sizeof(Ref));
    write_whole_file(path, bytes, true);
    fs::remove(live.ledger.live_path);
  });
}

std::vector<LiveLedger> roll_call(const fs::path& folder, uint64_t job) {
  std::vector<LiveLedger> processes;
  for (const fs::path& path : files_in(folder, format::kLedgerSuffix, job)) {
    try {
      const Ledger ledger = read_ledger_header(path);
      if (ledger.identity.job != job) continue;
      const bool is_here = ledger.live_path.empty() || ledger.identity.boot != own_boot();
      processes.push_back({ledger, is_locked(is_here ? path : fs::path(ledger.live_path))});
    } catch (const Unreadable&) {
      continue;
    }
  }
  return processes;
}

}  // namespace leakline
