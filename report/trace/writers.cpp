#include "report/trace/writers.h"

#include <sys/stat.h>

#include "report/base/usage_error.h"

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
  for (const fs::path& path : files_in(folder, format::kLedgerSuffix)) {
    try {
      const LiveLedger live = read_ledger(path);
      if (!job || live.ledger.header.identity.job == *job) visit(path, live);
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
  if (parse_ledger(bytes).header.identity.id != ledger.header.identity.id) return false;
  write_whole_file(path, bytes, true);
  return true;
}

}  // namespace

int save_snapshot(const fs::path& folder, std::optional<uint64_t> job) {
  std::optional<std::pair<int, fs::path>> snapshot;
  for_each_ledger(folder, job, [&](const fs::path& path, const LiveLedger& live) {
    if (!snapshot) snapshot = claim_snapshot(folder);
    const uint32_t flags = format::kWholeJob | (live.running ? format::kWasRunning : 0U);
    write_whole_file(snapshot->second / path.stem().concat(format::kSnapshotSuffix),
                     serialize_snapshot(live.ledger, flags, live.elapsed_ns));
    if (live.running) update_copy(path, live.ledger);
  });
  if (!snapshot) throw UsageError(folder.string() + " holds no leakline trace");
  return snapshot->first;
}

void save_untraced(const fs::path& folder, const format::Identity& identity,
                   const std::vector<std::string>& command, int exit_status) {
  std::string arguments;
  for (const std::string& argument : command) arguments += argument + '\0';
  arguments.resize(std::min(arguments.size(), format::kMaxCommand));
  const auto lines =
      static_cast<uint16_t>((sizeof(format::Text) + arguments.size()) / format::kLine + 1);
  format::Text text = {{lines, format::Type::text, 0, 0, 0}, arguments.size()};
  std::string body =
      std::string(reinterpret_cast<const char*>(&text.length), sizeof text.length) + arguments;
  body.resize(lines * format::kLine - sizeof text.head);
  text.head.check = static_cast<uint16_t>(format::checksum(body.data(), body.size()));

  format::Header header{};
  header.magic = format::kLedgerMagic;
  header.version = format::kVersion;
  header.identity = identity;
  header.identity_check = format::checksum(&header.identity, sizeof identity);
  header.command = format::kFirstRecord;
  header.traits = format::kUntraced | format::kExited;
  header.exit_status = exit_status;
  header.used = header.reserved = format::kFirstRecord + lines;
  write_whole_file(
      folder / ("untraced-" + std::to_string(identity.id) + std::string(format::kLedgerSuffix)),
      std::string(reinterpret_cast<const char*>(&header), sizeof header)
          .append(reinterpret_cast<const char*>(&text.head), sizeof text.head)
          .append(body));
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

std::vector<std::pair<format::Header, bool>> roll_call(const fs::path& folder, uint64_t job) {
  std::vector<std::pair<format::Header, bool>> processes;
  for (const fs::path& path : files_in(folder, format::kLedgerSuffix)) {
    try {
      // The header alone will do, unless the ledger is kept elsewhere.
      const format::Header header =
          parse_ledger(read_regular_file(path, sizeof(format::Header))).header;
      if (header.identity.job != job) continue;
      if (header.live_path == 0) {
        processes.emplace_back(header, is_locked(path));
      } else {
        const LiveLedger live = read_ledger(path);
        processes.emplace_back(live.ledger.header, live.running);
      }
    } catch (const Unreadable&) {
      continue;
    }
  }
  return processes;
}

}  // namespace leakline
